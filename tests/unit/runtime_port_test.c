#include "runner.h"
#include "runtime/loop/loop.h"

#include <ibid/port.h>

struct party {
    struct ibid_port port;
    struct ibid_buffer story;
};

static struct ibid_loop loop;
static struct party asker, answerer;

static struct ibid_buffer *story_of(struct ibid_port *port)
{
    return &IBID_OWNER(port, struct party, port)->story;
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    ibid_buffer_printf(story_of(port), "head(%u) ", (unsigned)head->length);
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    ibid_buffer_printf(story_of(port), "%.*s ", IBID_SPAN_ARGS(data));
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    ibid_buffer_printf(story_of(port), "end(%.*s) ", IBID_SPAN_ARGS(trailers));
}

static void on_resumed(struct ibid_port *port)
{
    ibid_buffer_printf(story_of(port), "resumed ");
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    ibid_buffer_printf(story_of(port), "closed(%u%s) ", fault ? fault->status : 0, fault ? fault->why : "");
}

static void join(void)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .resumed = on_resumed, .closed = on_closed};

    loop_init(&loop, NULL, 0);
    asker = answerer = (struct party){.port.events = &events};
    ibid_port_join(&loop, &asker.port, &answerer.port);
}

/* Whether this is all that the party has been told since it was last asked. */
static bool heard(struct party *party, const char *story)
{
    const bool same = ibid_span_is(ibid_span_trim(ibid_buffer_span(&party->story)), story);

    ibid_buffer_free(&party->story);
    return same;
}

TEST(an_exchange_closes_after_both_ends_and_outside_the_send)
{
    join();
    ibid_port_send_head(&asker.port, &(struct ibid_head){0});
    ibid_port_send(&answerer.port, &(struct ibid_head){.status = 200}, IBID_SPAN("early"));
    ibid_port_send_data(&answerer.port, IBID_SPAN("after its end"));
    CU_ASSERT(heard(&asker, "head(5) early end()") && ibid_port_open(&asker.port));

    ibid_port_send_data(&asker.port, IBID_SPAN(""));
    ibid_port_send_end(&asker.port, IBID_SPAN("trailers"));
    CU_ASSERT(heard(&answerer, "head(0) end(trailers)") && !ibid_port_open(&asker.port));

    ibid_port_abort(&asker.port, 502, "too late");
    loop_settle(&loop);
    CU_ASSERT(heard(&asker, "closed(0)") && heard(&answerer, "closed(0)"));
}

TEST(both_ports_hear_of_the_first_abort_and_of_nothing_after)
{
    join();
    ibid_port_abort(&answerer.port, 503, " in %s", "dock");
    ibid_port_abort(&asker.port, 502, "second");
    ibid_port_send(&asker.port, &(struct ibid_head){0}, IBID_SPAN("lost"));
    CU_ASSERT(heard(&asker, "") && heard(&answerer, ""));
    loop_settle(&loop);
    CU_ASSERT(heard(&asker, "closed(503 in dock)") && heard(&answerer, "closed(503 in dock)"));
}

TEST(a_paused_port_still_takes_data_and_wakes_its_sender_later)
{
    join();
    ibid_port_pause(&answerer.port);
    CU_ASSERT(ibid_port_blocked(&asker.port) && !ibid_port_blocked(&answerer.port));
    ibid_port_send_data(&asker.port, IBID_SPAN("more"));
    CU_ASSERT(heard(&answerer, "more"));

    ibid_port_resume(&answerer.port);
    ibid_port_pause(&answerer.port);
    loop_settle(&loop);
    ibid_port_resume(&answerer.port);
    CU_ASSERT(heard(&asker, ""));
    loop_settle(&loop);
    CU_ASSERT(heard(&asker, "resumed") && !ibid_port_blocked(&asker.port));
}
