#include "nats/mailbox.h"
#include "runner.h"

#include <stdlib.h>

enum { MOST = 8 << 20 };

static void add(struct ibid_buffer *box, const char *subject, size_t size)
{
    char *zeros = ibid_alloc(size + 1);

    mailbox_add(
        box, IBID_SPAN("head"),
        &(struct ibid_nats_message){ibid_span_of(subject), IBID_SPAN("back"), ibid_span(zeros, size)});
    free(zeros);
}

/* Empties the box, and compares the subjects in it. */
static bool held(struct ibid_buffer *box, const char *subjects)
{
    struct ibid_buffer all = mailbox_take_all(box), found = {0};

    for (struct ibid_span rest = ibid_buffer_span(&all); rest.size;) {
        const struct ibid_nats_message message = mailbox_next(&rest);
        CU_ASSERT(ibid_span_is(message.reply, "back") && ibid_span_starts_with(message.body, "head"));
        ibid_buffer_add(&found, message.subject);
    }
    const bool same = ibid_span_is(ibid_buffer_span(&found), subjects);
    ibid_buffer_free(&found);
    ibid_buffer_free(&all);
    return same;
}

TEST(a_message_that_would_take_a_mailbox_past_8_mib_is_dropped_whole)
{
    struct ibid_buffer box = {0};

    add(&box, "a", 0);
    const size_t room = MOST - 2 * box.size;
    add(&box, "b", room + 1);
    add(&box, "c", room);
    CU_ASSERT(box.size == MOST);
    add(&box, "d", 0);
    CU_ASSERT(held(&box, "ac"));
}

TEST(an_empty_mailbox_takes_a_message_of_any_size)
{
    struct ibid_buffer box = {0};

    add(&box, "a", MOST + 1);
    add(&box, "b", 0);
    CU_ASSERT(held(&box, "a"));
}
