#include "link/exchange/gathering.h"

#include "link/session/session.h"

#include <sys/param.h>

/* Once a session holds this much, only small messages are gathered. Strict refuses the rest, so it holds
 * more. */
enum { MOST_HELD = 16 << 20, MOST_HELD_IF_STRICT = 64 << 20, ALWAYS_GATHERED = 16 << 10 };

/* A few downloads can hold all that for hours, and must not cost polls their references. */
enum { LARGEST_POLL = 512 << 10, KEPT_FOR_POLLS = 8 << 20 };

#define LONGEST_SILENCE (400 * IBID_MILLISECOND)
#define LONGEST_SILENCE_IN_PAGE (6 * IBID_SECOND)
#define LONGEST_WAIT_FOR_RECORDS (200 * IBID_MILLISECOND)
#define LONGEST_WAIT (2 * IBID_SECOND)
#define LONGEST_WAIT_IF_STRICT (60 * IBID_SECOND)

static void on_timer(void *context)
{
    struct gathering *gathering = context;

    if (!gathering->why) {
        gathering->why = "it is taking too long to end";
        gathering->status = 408;
        outcomes_note(&gathering->session->answerer.endings, gathering->ending_key, false);
    }
    if (ibid_port_open(gathering->port))
        gathering->overflowed(gathering);
}

void gathering_init(struct gathering *gathering, struct session *session, struct ibid_port *port,
                    void (*overflowed)(struct gathering *))
{
    *gathering = (struct gathering){
        .session = session, .port = port, .tab.peer = session->peer, .overflowed = overflowed};
    ibid_timer_init(&gathering->timer, session->peer->network->loop, on_timer, gathering);
}

static void overflow(struct gathering *gathering, unsigned status, const char *why)
{
    if (gathering->why)
        return;
    gathering->why = why;
    gathering->status = status;
    ibid_port_pause(gathering->port);
    ibid_timer_start(&gathering->timer, 0);
}

static bool has_room(const struct session *session, size_t others, uint64_t size)
{
    const size_t most = session->compact ? MOST_HELD : MOST_HELD_IF_STRICT;

    return size <= ALWAYS_GATHERED || others + size <= most + (size <= LARGEST_POLL ? KEPT_FOR_POLLS : 0);
}

/* Counts the message as having `size` bytes, unless that is too many. */
static bool hold(struct gathering *gathering, uint64_t size)
{
    struct session *session = gathering->session;
    const size_t most = !session->compact     ? MAX_TEXT_SIZE
                        : gathering->semantic ? MOST_IF_SEMANTIC
                                              : MOST_IF_FAST;
    const size_t others = session->held - gathering->counted;

    if (size > most) {
        overflow(gathering, 413, "it is larger than 16 MiB");
    } else if (!has_room(session, others, size)) {
        overflow(gathering, 503, "too much is already waiting to cross");
    } else if (size > gathering->counted) {
        gathering->counted = (size_t)size;
        session->held = others + gathering->counted;
    }
    return !gathering->why;
}

/* Waiting for a page saves most of its bytes next time, but keeps a stream's reader waiting. */
static bool is_worth_waiting_for(const struct gathering *gathering)
{
    if (!gathering->ending_key)
        return false;
    if (gathering->ended_last_time != OUTCOME_UNKNOWN)
        return gathering->ended_last_time == OUTCOME_YES;
    return pace_is_mid_page(gathering->pace,
                            ibid_span_after(ibid_buffer_span(&gathering->text), gathering->body_at));
}

static void wait_until(struct gathering *gathering, uint64_t deadline, uint64_t longest_silence)
{
    const uint64_t now = ibid_loop_now(gathering->timer.loop);
    const uint64_t left = deadline > now ? deadline - now : 0;
    const bool open_ended = gathering->length == IBID_UNKNOWN_LENGTH;

    ibid_timer_start(&gathering->timer, open_ended && left > longest_silence ? longest_silence : left);
}

static void wait_for_more(struct gathering *gathering)
{
    const uint64_t began_at = gathering->began_at;

    if (!gathering->session->compact) {
        if (gathering->length == IBID_UNKNOWN_LENGTH)
            wait_until(gathering, began_at + LONGEST_WAIT_IF_STRICT, LONGEST_WAIT_IF_STRICT);
    } else if (gathering->pace == PACE_RECORDS) {
        wait_until(gathering, began_at + LONGEST_WAIT_FOR_RECORDS, LONGEST_WAIT_FOR_RECORDS);
    } else if (is_worth_waiting_for(gathering)) {
        gathering->doubted_at = 0;
        wait_until(gathering, began_at + LONGEST_WAIT_FOR_PAGE, LONGEST_SILENCE_IN_PAGE);
    } else {
        if (!gathering->doubted_at)
            gathering->doubted_at = ibid_loop_now(gathering->timer.loop);
        wait_until(gathering, MIN(gathering->doubted_at + LONGEST_WAIT, began_at + LONGEST_WAIT_FOR_PAGE),
                   LONGEST_SILENCE);
    }
}

void gathering_begin(struct gathering *gathering, const struct ibid_head *head, bool semantic)
{
    gathering->semantic = semantic;
    gathering->length = head->length;
    text_begin(&gathering->text, head);
    gathering->headers_at = gathering->text.size;
}

void gathering_end_head(struct gathering *gathering, const struct ibid_head *head)
{
    text_end_head(&gathering->text);
    gathering->body_at = gathering->text.size;
    gathering->began_at = ibid_loop_now(gathering->timer.loop);
    gathering->pace = pace_of(head->headers);
    /* Some cameras state a length, but so does a short list of events that comes all at once. */
    if (head->length != IBID_UNKNOWN_LENGTH)
        gathering->pace = gathering->pace == PACE_ENDLESS ? PACE_RECORDS : PACE_PAGE;
    if (gathering->pace == PACE_RECORDS || gathering->pace == PACE_ENDLESS)
        gathering->ending_key = 0;
    gathering->http_size = head_http_size(head);
    if (head->length == 0)
        return;
    if (head->length != IBID_UNKNOWN_LENGTH) {
        if (hold(gathering, head->length > MAX_TEXT_SIZE ? head->length : gathering->body_at + head->length))
            ibid_buffer_reserve(&gathering->text, (size_t)head->length);
    } else if (ibid_headers_find(head->headers, "Upgrade", NULL)) {
        overflow(gathering, 501, "it changes protocol");
    } else if (gathering->pace == PACE_ENDLESS) {
        overflow(gathering, 501, "it is an event stream or a camera's");
    }
    if (!gathering->why)
        wait_for_more(gathering);
}

void gathering_await_continue(struct gathering *gathering)
{
    gathering->awaits_continue = true;
    overflow(gathering, 501, "it waits for 100 Continue");
}

void gathering_add(struct gathering *gathering, struct ibid_span data)
{
    ibid_buffer_add(&gathering->text, data);
    gathering->http_size += data.size;
    if (gathering->length == IBID_UNKNOWN_LENGTH && hold(gathering, gathering->text.size))
        wait_for_more(gathering);
}

bool gathering_end(struct gathering *gathering, struct ibid_span trailers)
{
    ibid_timer_stop(&gathering->timer);
    if (trailers.size && gathering->session->compact)
        gathering->why = "it has trailers";
    return !gathering->why;
}

void gathering_note_sent(struct gathering *gathering)
{
    tab_add_http(&gathering->tab, gathering->http_size);
    gathering->http_size = 0;
}

void gathering_destroy(struct gathering *gathering)
{
    ibid_timer_stop(&gathering->timer);
    ibid_buffer_free(&gathering->text);
    if (gathering->counted)
        gathering->session->held -= gathering->counted;
    gathering->counted = 0;
}
