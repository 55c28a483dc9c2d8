#include "nats/protocol.h"
#include "runner.h"

#include <stdlib.h>

static struct operation read_whole(const char *text)
{
    struct ibid_span rest = ibid_span_of(text);

    for (size_t size = 0; size < rest.size; size++)
        CU_ASSERT(operation_read(&(struct ibid_span){text, size}).verb == VERB_INCOMPLETE);
    const struct operation operation = operation_read(&rest);
    CU_ASSERT(rest.size == 0);
    return operation;
}

TEST(a_message_is_read_once_it_is_whole_and_without_its_headers)
{
    static const struct {
        const char *text, *reply, *body;
    } cases[] = {
        {"MSG a.b 0 7\r\nPING\r\n.\r\n", "", "PING\r\n."},
        {"msg\ta.b  12 back 0\r\n\r\n", "back", ""},
        {"HMSG a.b 0 16 16\r\nNATS/1.0 503\r\n\r\n\r\n", "", ""},
        {"HMSG a.b 0 back 12 14\r\nNATS/1.0\r\n\r\nhi\r\n", "back", "hi"},
    };

    for (size_t i = 0; i < IBID_COUNT_OF(cases); i++) {
        const struct operation operation = read_whole(cases[i].text);
        CU_ASSERT(operation.verb == VERB_MSG && ibid_span_is(operation.message.subject, "a.b"));
        CU_ASSERT(ibid_span_is(operation.message.reply, cases[i].reply));
        CU_ASSERT(ibid_span_is(operation.message.body, cases[i].body));
    }
    CU_ASSERT(ibid_span_is(read_whole("-ERR 'Stale Connection'\r\n").text, "Stale Connection"));
}

static enum verb verb_in(struct ibid_span text)
{
    return operation_read(&text).verb;
}

TEST(what_is_not_the_protocol_or_passes_a_limit_is_malformed)
{
    static const char *const bad[] = {"HTTP/1.1 400 Bad\r\n",  "\r\n",
                                      "MSG a 1\r\n",           "MSG a 0 b c 1\r\n",
                                      "MSG a 0 -1\r\n",        "MSG a 0 1\r\nxyz",
                                      "HMSG a 0 2 1\r\nx\r\n", "HMSG a 0 b c 1 1\r\n",
                                      "MSG a 0 67108865\r\n"};
    char *endless = memset(ibid_alloc(MAX_LINE), 'x', MAX_LINE);

    for (size_t i = 0; i < IBID_COUNT_OF(bad); i++)
        CU_ASSERT(verb_in(ibid_span_of(bad[i])) == VERB_MALFORMED);
    CU_ASSERT(verb_in(IBID_SPAN("MSG a 0 67108864\r\n")) == VERB_INCOMPLETE);
    CU_ASSERT(verb_in(ibid_span(endless, (64 << 10) - 1)) == VERB_INCOMPLETE);
    CU_ASSERT(verb_in(ibid_span(endless, 64 << 10)) == VERB_MALFORMED);
    free(endless);
}

TEST(a_subject_cannot_carry_a_command)
{
    struct ibid_buffer out = {0};

    publish_write(&out, IBID_SPAN(""),
                  &(struct ibid_nats_message){.subject = IBID_SPAN("a 0\r\n\r\nSUB > 9")});
    publish_write(&out, IBID_SPAN(""),
                  &(struct ibid_nats_message){.subject = IBID_SPAN("a"), .reply = IBID_SPAN("b\rc")});
    publish_write(&out, IBID_SPAN("x"),
                  &(struct ibid_nats_message){IBID_SPAN("a"), IBID_SPAN("b"), IBID_SPAN("yz")});
    CU_ASSERT(ibid_span_is(ibid_buffer_span(&out), "PUB a b 3\r\nxyz\r\n"));
    ibid_buffer_free(&out);
}

TEST(a_nonce_that_could_be_a_claim_is_not_signed)
{
    struct ibid_error error;
    struct info info;

    CU_ASSERT(info_read(&info, IBID_SPAN("{\"max_payload\":9,\"nonce\":\"abc\"}"), &error) && info.nonce[0]);
    CU_ASSERT(info_read(&info, IBID_SPAN("{\"max_payload\":9,\"nonce\":\"{}\"}"), &error) && !info.nonce[0]);
    CU_ASSERT(!info_read(&info, IBID_SPAN("{\"max_payload\":-1}"), &error));
    CU_ASSERT(!info_read(&info, IBID_SPAN("["), &error));
}
