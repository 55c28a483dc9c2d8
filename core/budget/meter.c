#include "budget/meter.h"

#include <sys/param.h>

enum { HOUR = 3600, DAY = 24 * HOUR };

/* A clock that says less than 2020, or more than 2200, has not been set. */
#define FIRST_LIKELY_DATE INT64_C(1577836800)
#define LAST_LIKELY_DATE INT64_C(7258118400)

/* A clock that has gone back by more than DRIFT is believed once it has been behind for PROBATION. */
enum { DRIFT = 120, PROBATION = 6 * HOUR };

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

static struct meter_reading after_waiting(struct meter_reading reading, struct cycle cycle, time_t date)
{
    const time_t end = cycle_end(cycle, reading.date);

    if (date >= end)
        return (struct meter_reading){.date = date, .left_at = end - 1, .left_behind = reading.used};
    reading.date = date;
    return reading;
}

static bool is_return(struct meter_reading reading, struct cycle cycle, time_t date)
{
    return date >= reading.left_at - HOUR && cycle_end(cycle, date) == cycle_end(cycle, reading.left_at);
}

static bool jump_renews(struct meter_reading reading, struct cycle cycle, time_t date)
{
    return is_likely(reading.date) && date >= cycle_end(cycle, reading.date) &&
           !is_return(reading, cycle, date);
}

/* Going back forgives nothing, and a jump that is undone leaves the count as if neither had happened. */
static struct meter_reading after_jumping(struct meter_reading reading, struct cycle cycle, time_t date)
{
    if (jump_renews(reading, cycle, date))
        return (struct meter_reading){.date = date, .left_at = reading.date, .left_behind = reading.used};
    if (cycle_end(cycle, date) == cycle_end(cycle, reading.date)) {
        reading.date = date;
        return reading;
    }
    if (is_return(reading, cycle, date))
        return (struct meter_reading){.used = reading.used + reading.left_behind, .date = date};
    return (struct meter_reading){.used = reading.used, .date = date, .left_at = reading.date};
}

/* Going back to an earlier date is provisional, and the clock's next step forward undoes it. */
static void reconsider_start(struct meter *meter, time_t date)
{
    if (meter->read_at < meter->unmoved_until && date - meter->reading.date > DRIFT) {
        meter->reading = meter->unmoved;
        meter->unmoved_until = 0;
        meter->dated = false;
    }
    if (!meter->dated && date < meter->reading.date - 1) {
        meter->unmoved = meter->reading;
        meter->unmoved_until = meter->read_at + PROBATION * IBID_SECOND;
    }
}

static void follow_clock(struct meter *meter, struct cycle cycle, const struct ibid_loop *loop)
{
    const uint64_t seconds = (ibid_loop_now(loop) - meter->read_at) / IBID_SECOND;
    const time_t date = ibid_loop_date(loop);

    meter->read_at += seconds * IBID_SECOND;
    meter->reading = after_waiting(meter->reading, cycle, meter->reading.date + (time_t)seconds);
    meter->unmoved = after_waiting(meter->unmoved, cycle, meter->unmoved.date + (time_t)seconds);
    if (!is_likely(date)) {
        meter->jump = 0;
        return;
    }
    reconsider_start(meter, date);
    const time_t jump = date - meter->reading.date;
    if (!meter->jump)
        meter->jumped_at = meter->reading.date;
    meter->jump = jump;
    /* A step forward is believed at once, since that is how a machine that has slept sees the time pass. If
     * it was a mistake, the step back undoes it. */
    if (meter->dated && jump < -DRIFT && !is_return(meter->reading, cycle, date) &&
        meter->reading.date - meter->jumped_at < PROBATION)
        return;
    /* The two clocks tick at different moments, so a second either way is no difference. */
    if (jump < -1 || jump > 1)
        meter->reading = after_jumping(meter->reading, cycle, date);
    meter->dated = true;
    meter->jump = 0;
}

void meter_advance(struct meter *meter, struct cycle cycle, const struct ibid_loop *loop)
{
    follow_clock(meter, cycle, loop);
    meter->period_end = cycle_end(cycle, meter->reading.date);
}

bool meter_is_overdue(const struct meter *meter, const struct ibid_loop *loop)
{
    const time_t date = ibid_loop_date(loop);
    return meter->dated && date > meter->period_end && is_likely(date);
}

time_t meter_time_left(const struct meter *meter, struct cycle cycle)
{
    const struct meter_reading reading = meter->reading;
    const time_t end = cycle_end(cycle, reading.date);
    const time_t believed_at = meter->jumped_at + PROBATION;

    if (!meter->jump || end <= believed_at)
        return end - reading.date;
    const time_t date_then = believed_at + meter->jump;
    return believed_at - reading.date + cycle_end(cycle, date_then) - date_then;
}
