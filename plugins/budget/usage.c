#include "usage.h"

#include <sys/param.h>

enum { HOUR = 3600, DAY = 24 * HOUR };

/* A clock that says less than 2020, or more than 2200, has not been set. */
#define FIRST_LIKELY_DATE INT64_C(1577836800)
#define LAST_LIKELY_DATE INT64_C(7258118400)

/* A clock that has gone back by more than DRIFT is believed once it has been behind for DOUBT_TIME. */
enum { DRIFT = 120, DOUBT_TIME = 6 * HOUR };

/* A month that is too short renews on its last day. */
static time_t renewal_in(int year, int month, unsigned day)
{
    const time_t wanted = timegm(&(struct tm){.tm_year = year, .tm_mon = month, .tm_mday = (int)day});
    const time_t last = timegm(&(struct tm){.tm_year = year, .tm_mon = month + 1, .tm_mday = 0});

    return MIN(wanted, last);
}

time_t cycle_end(struct cycle cycle, time_t date)
{
    const time_t tomorrow = date - date % DAY + DAY;
    struct tm today;

    gmtime_r(&date, &today);
    if (cycle.period == PERIOD_DAY)
        return tomorrow;
    if (cycle.period == PERIOD_WEEK)
        return tomorrow + (time_t)(((int)cycle.day + 6 - today.tm_wday) % 7) * DAY;
    const time_t this_month = renewal_in(today.tm_year, today.tm_mon, cycle.day);
    return this_month > date ? this_month : renewal_in(today.tm_year, today.tm_mon + 1, cycle.day);
}

static bool is_likely(time_t date)
{
    return date >= FIRST_LIKELY_DATE && date <= LAST_LIKELY_DATE;
}

static struct usage_reading after_waiting(struct usage_reading reading, struct cycle cycle, time_t date)
{
    const time_t end = cycle_end(cycle, reading.date);

    if (date >= end)
        return (struct usage_reading){.date = date, .left_at = end - 1, .left_behind = reading.used};
    reading.date = date;
    return reading;
}

static bool is_return(struct usage_reading reading, struct cycle cycle, time_t date)
{
    return date >= reading.left_at - HOUR && cycle_end(cycle, date) == cycle_end(cycle, reading.left_at);
}

static bool jump_renews(struct usage_reading reading, struct cycle cycle, time_t date)
{
    return is_likely(reading.date) && date >= cycle_end(cycle, reading.date) &&
           !is_return(reading, cycle, date);
}

/* Going back forgives nothing, and a jump that is undone leaves the count as if neither had happened. */
static struct usage_reading after_jumping(struct usage_reading reading, struct cycle cycle, time_t date)
{
    if (jump_renews(reading, cycle, date))
        return (struct usage_reading){.date = date, .left_at = reading.date, .left_behind = reading.used};
    if (cycle_end(cycle, date) == cycle_end(cycle, reading.date)) {
        reading.date = date;
        return reading;
    }
    if (is_return(reading, cycle, date))
        return (struct usage_reading){.used = reading.used + reading.left_behind, .date = date};
    return (struct usage_reading){.used = reading.used, .date = date, .left_at = reading.date};
}

/* Going back to an earlier date is provisional, and the clock's next step forward undoes it. */
static void reconsider_start(struct usage *usage, time_t date)
{
    if (usage->read_at < usage->unmoved_until && date - usage->reading.date > DRIFT) {
        usage->reading = usage->unmoved;
        usage->unmoved_until = 0;
        usage->dated = false;
    }
    if (!usage->dated && date < usage->reading.date - 1) {
        usage->unmoved = usage->reading;
        usage->unmoved_until = usage->read_at + DOUBT_TIME * IBID_SECOND;
    }
}

static void follow_clock(struct usage *usage, struct cycle cycle, const struct ibid_loop *loop)
{
    const uint64_t seconds = (ibid_loop_now(loop) - usage->read_at) / IBID_SECOND;
    const time_t date = ibid_loop_date(loop);

    usage->read_at += seconds * IBID_SECOND;
    usage->reading = after_waiting(usage->reading, cycle, usage->reading.date + (time_t)seconds);
    usage->unmoved = after_waiting(usage->unmoved, cycle, usage->unmoved.date + (time_t)seconds);
    if (!is_likely(date)) {
        usage->jump = 0;
        return;
    }
    reconsider_start(usage, date);
    const time_t jump = date - usage->reading.date;
    if (!usage->jump)
        usage->jumped_at = usage->reading.date;
    usage->jump = jump;
    /* A step forward is believed at once, since that is how a machine that has slept sees the time pass. If
     * it was a mistake, the step back undoes it. */
    if (usage->dated && jump < -DRIFT && !is_return(usage->reading, cycle, date) &&
        usage->reading.date - usage->jumped_at < DOUBT_TIME)
        return;
    /* The two clocks tick at different moments, so a second either way is no difference. */
    if (jump < -1 || jump > 1)
        usage->reading = after_jumping(usage->reading, cycle, date);
    usage->dated = true;
    usage->jump = 0;
}

void usage_advance(struct usage *usage, struct cycle cycle, const struct ibid_loop *loop)
{
    follow_clock(usage, cycle, loop);
    usage->period_end = cycle_end(cycle, usage->reading.date);
}

bool usage_is_overdue(const struct usage *usage, const struct ibid_loop *loop)
{
    const time_t date = ibid_loop_date(loop);
    return usage->dated && date > usage->period_end && is_likely(date);
}

time_t usage_time_left(const struct usage *usage, struct cycle cycle)
{
    const struct usage_reading reading = usage->reading;
    const time_t end = cycle_end(cycle, reading.date);
    const time_t believed_at = usage->jumped_at + DOUBT_TIME;

    if (!usage->jump || end <= believed_at)
        return end - reading.date;
    const time_t date_then = believed_at + usage->jump;
    return believed_at - reading.date + cycle_end(cycle, date_then) - date_then;
}
