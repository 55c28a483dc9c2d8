#include "packets/sender.h"

#include <stdlib.h>
#include <sys/param.h>

#define FIRST_PATIENCE IBID_SECOND
#define LEAST_PATIENCE (200 * IBID_MILLISECOND)
#define MOST_BACKED_OFF_PATIENCE (8 * IBID_SECOND)
/* Past this much delay beyond twice the least seen, a queue is building somewhere. */
#define TOLERATED_QUEUE (100 * IBID_MILLISECOND)

enum {
    FIRST_WINDOW_PACKETS = 4,
    LEAST_WINDOW_PACKETS = 2,
    MOST_WINDOW = 4 << 20,
    PACED_WINDOW_PACKETS =
        24, /* beyond a round trip's worth: enough to ride out a few lost acknowledgements */
    CREDIT_PACKETS = 4,
    MOST_CREDIT = 256 << 10,
    TOLERATED_REORDERING = 3,
    SMALL_SEGMENT = 512,
    FIRST_PACKET = 1200,         /* on a line of unknown rate; it takes 4 seconds at 2,400 bits a second */
    TIMEOUTS_BEFORE_BACKOFF = 4, /* on a paced line, where a loss is noise and not congestion */
};

static size_t first_packet(const struct ibid_line *line)
{
    return MIN(line->mtu, FIRST_PACKET);
}

void sender_init(struct sender *sender, const struct ibid_line *line)
{
    *sender = (struct sender){
        .line = line, .window = FIRST_WINDOW_PACKETS * first_packet(line), .slow_start_until = MOST_WINDOW};
    ibid_list_init(&sender->segments);
}

void sender_destroy(struct sender *sender)
{
    IBID_LIST_EACH (segment, &sender->segments, struct segment, link)
        free(segment);
    ibid_buffer_free(&sender->unsent);
}

static size_t backlog(const struct sender *sender)
{
    return sender->unsent.size - sender->taken;
}

/* Nothing passes a packet, and the other end hears nothing of it until it is whole. So on a line of unknown
 * rate, one is no larger than what the window carries in a second. */
static size_t largest_packet(const struct sender *sender)
{
    const uint64_t in_a_second = sender->window * IBID_SECOND / MAX(sender->rtt, 1);

    return (size_t)MAX(first_packet(sender->line), MIN(in_a_second, sender->line->mtu));
}

/* A window says little of the rate until it has been filled, so it is always cut into a few packets. */
static size_t full_size(const struct sender *sender)
{
    const struct ibid_line *line = sender->line;
    const size_t share = MAX(first_packet(line), sender->window / FIRST_WINDOW_PACKETS);

    return (line->rate ? line->mtu : MIN(share, largest_packet(sender))) - SEGMENT_OVERHEAD;
}

static size_t window_left(const struct sender *sender)
{
    const struct ibid_line *line = sender->line;
    const size_t paced = PACED_WINDOW_PACKETS * line->mtu +
                         (size_t)(line->rate * (sender->least_rtt / IBID_MILLISECOND) / 1000);
    const size_t window = line->rate ? MIN(paced, MOST_WINDOW) : sender->window;

    return window - MIN(window, sender->in_flight);
}

static size_t numbers_left(const struct sender *sender)
{
    const struct segment *oldest = IBID_LIST_FIRST(&sender->segments, struct segment, link);
    return SEGMENT_WINDOW - (oldest ? (size_t)(sender->next_number - oldest->number) : 0);
}

void sender_add(struct sender *sender, struct ibid_span bytes)
{
    if (sender->taken > backlog(sender)) {
        ibid_buffer_drop(&sender->unsent, sender->taken);
        sender->taken = 0;
    }
    ibid_buffer_add(&sender->unsent, bytes);
}

/* Enough that frames' own overhead is small, and little enough that an urgent one waits only briefly. */
size_t sender_credit(const struct sender *sender)
{
    if (backlog(sender) >= full_size(sender))
        return 0;
    if (sender->line->rate)
        return MIN(MAX(CREDIT_PACKETS * full_size(sender), (size_t)sender->line->rate / 8), MOST_CREDIT);
    return MIN(MAX(window_left(sender), full_size(sender)), MOST_CREDIT);
}

static size_t packets_for(const struct sender *sender, size_t bytes)
{
    return (bytes + full_size(sender) - 1) / full_size(sender);
}

size_t sender_ready(const struct sender *sender)
{
    const size_t fresh = MIN(packets_for(sender, backlog(sender)), numbers_left(sender));
    const size_t allowed = packets_for(sender, window_left(sender));

    /* One that is due goes even past the window, or a window full of lost segments would never open. */
    return MAX(MIN(sender->due_count + fresh, allowed), sender->due_count > 0 && sender->timeouts > 0);
}

bool sender_has_more(const struct sender *sender)
{
    return sender->due_count || backlog(sender);
}

bool sender_is_idle(const struct sender *sender)
{
    return !backlog(sender) && ibid_list_empty(&sender->segments);
}

static struct segment *cut_segment(struct sender *sender, size_t size)
{
    struct segment *segment = ibid_resize(NULL, 1, sizeof *segment + size);

    *segment = (struct segment){.number = sender->next_number++, .is_due = true, .size = size};
    if (size)
        memcpy(segment->data, sender->unsent.data + sender->taken, size);
    sender->taken += size;
    if (!backlog(sender)) {
        ibid_buffer_free(&sender->unsent);
        sender->taken = 0;
    }
    sender->due_count++;
    ibid_list_append(&sender->segments, &segment->link);
    return segment;
}

struct segment *sender_next(struct sender *sender)
{
    if (!sender_ready(sender))
        return NULL;
    struct segment *segment = sender->due_count
                                  ? IBID_LIST_FIRST(&sender->segments, struct segment, link)
                                  : cut_segment(sender, MIN(backlog(sender), full_size(sender)));
    while (!segment->is_due)
        segment = IBID_OWNER(segment->link.next, struct segment, link);
    segment->is_due = false;
    sender->due_count--;
    sender->in_flight += segment->size;
    return segment;
}

void sender_note_sent(struct sender *sender, struct segment *segment, uint64_t left_at)
{
    segment->is_repeat = segment->order != 0;
    segment->is_alone = segment->size <= SMALL_SEGMENT && segment->link.previous == &sender->segments;
    segment->order = ++sender->transmissions;
    sender->waiting_since = segment->sent_at = left_at;
}

static void make_due(struct sender *sender, struct segment *segment)
{
    if (segment->is_due)
        return;
    segment->is_due = true;
    sender->due_count++;
    sender->in_flight -= segment->size;
}

static bool shows_queue(const struct sender *sender, uint64_t rtt)
{
    return rtt > 2 * sender->least_rtt + TOLERATED_QUEUE;
}

static void note_rtt(struct sender *sender, uint64_t rtt, bool is_alone)
{
    /* A path that has grown longer would otherwise look like a queue for ever. */
    const bool path_has_changed = is_alone && !sender->line->rate && shows_queue(sender, rtt);
    const uint64_t departure = rtt > sender->rtt ? rtt - sender->rtt : sender->rtt - rtt;

    sender->rtt_spread = sender->measured ? (3 * sender->rtt_spread + departure) / 4 : rtt / 2;
    sender->rtt = sender->measured ? (7 * sender->rtt + rtt) / 8 : rtt;
    sender->least_rtt = sender->measured && !path_has_changed ? MIN(sender->least_rtt, rtt) : rtt;
    if (path_has_changed)
        sender->slow_start_until = MOST_WINDOW;
    sender->measured = true;
}

/* Once for each window's worth, however many losses it held. */
static void cut_window(struct sender *sender, uint64_t order, unsigned eighths_kept)
{
    if (order <= sender->last_cut)
        return;
    sender->last_cut = sender->transmissions;
    const size_t least = MIN(sender->window, LEAST_WINDOW_PACKETS * largest_packet(sender));
    sender->window = MAX(sender->window / 8 * eighths_kept, least);
    sender->slow_start_until = sender->window;
}

static void grow_window(struct sender *sender, size_t acknowledged)
{
    const size_t gain = sender->window < sender->slow_start_until
                            ? acknowledged
                            : (size_t)((uint64_t)acknowledged * largest_packet(sender) / sender->window);

    /* A window that is not being used has proved nothing. */
    if (2 * (sender->in_flight + acknowledged) >= sender->window)
        sender->window = MIN(sender->window + gain, MOST_WINDOW);
}

static bool has_arrived(const struct flow *flow, uint64_t number)
{
    const uint64_t bit = number - flow->awaited - 1;
    return number < flow->awaited ||
           (bit < 8 * flow->map.size && ((unsigned char)flow->map.data[bit / 8] >> bit % 8 & 1));
}

/* Whatever left before a packet that has arrived, and has not arrived itself, is lost. */
static void find_losses(struct sender *sender, uint64_t arrived_order)
{
    const unsigned tolerance = sender->line->rate || sender->timeouts ? 1 : TOLERATED_REORDERING;

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that what was freed has left the list */
    IBID_LIST_EACH (segment, &sender->segments, struct segment, link) {
        if (!segment->is_due && segment->order + tolerance <= arrived_order) {
            make_due(sender, segment);
            cut_window(sender, segment->order, 5);
        }
    }
}

bool sender_acknowledge(struct sender *sender, const struct flow *flow, uint64_t now)
{
    struct segment latest = {0};
    size_t acknowledged = 0;
    bool progressed = false;

    if (flow->awaited > sender->next_number)
        return false;
    IBID_LIST_EACH (segment, &sender->segments, struct segment, link) {
        if (!has_arrived(flow, segment->number))
            continue;
        /* An answer that comes too soon after a repeat was earned by an earlier copy. */
        if (segment->order > latest.order &&
            (!segment->is_repeat || now >= segment->sent_at + sender->least_rtt / 2))
            latest = *segment;
        make_due(sender, segment);
        sender->due_count--;
        acknowledged += segment->size;
        progressed = true;
        ibid_list_remove(&segment->link);
        free(segment);
    }
    if (!progressed)
        return true;
    const bool is_measurable = latest.order && !latest.is_repeat;
    /* If the path is slower than its patience, every segment is repeated, and none would ever be measured. */
    sender->kept_timeouts =
        is_measurable || sender->line->rate ? 0 : sender->kept_timeouts + sender->timeouts;
    if (is_measurable)
        note_rtt(sender, MAX(now, latest.sent_at) - latest.sent_at, latest.is_alone);
    if (shows_queue(sender, sender->rtt))
        cut_window(sender, latest.order, 7);
    else
        grow_window(sender, acknowledged);
    find_losses(sender, latest.order);
    sender->timeouts = 0;
    if (!sender->line->rate)
        sender->waiting_since = now;
    return true;
}

uint64_t sender_patience(const struct sender *sender)
{
    const uint64_t floor = line_answer_time(sender->line) + LEAST_PATIENCE;
    const uint64_t usual = sender->measured
                               ? MAX(sender->rtt + 4 * sender->rtt_spread, sender->least_rtt + floor)
                               : floor + FIRST_PATIENCE;
    const unsigned forgiven = sender->line->rate ? TIMEOUTS_BEFORE_BACKOFF : 0;
    const unsigned timeouts = sender->kept_timeouts + sender->timeouts;
    const unsigned doublings = MIN(timeouts - MIN(timeouts, forgiven), 8);

    return MAX(usual, MIN(usual << doublings, MOST_BACKED_OFF_PATIENCE));
}

uint64_t sender_deadline(const struct sender *sender)
{
    const bool awaits = !ibid_list_empty(&sender->segments) && !sender_ready(sender);
    return awaits ? sender->waiting_since + sender_patience(sender) : UINT64_MAX;
}

/* On a line of unknown rate a large segment may only be slow, so an empty one is sent after it instead. */
void sender_probe(struct sender *sender)
{
    struct segment *newest = IBID_LIST_LAST(&sender->segments, struct segment, link);

    sender->timeouts++;
    if (!ibid_list_empty(&sender->segments) &&
        (sender->line->rate || newest->size <= SMALL_SEGMENT || !numbers_left(sender)))
        make_due(sender, newest);
    else
        cut_segment(sender, 0);
}
