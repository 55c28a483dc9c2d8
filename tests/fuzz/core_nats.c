/* What a NATS server sends. */
#include "fuzz.h"
#include "nats/protocol.h"

FUZZ_TARGET(nats)
{
    struct ibid_span rest = fuzz_copy(input);
    struct ibid_error error;
    struct info info;

    while (rest.size) {
        const struct ibid_span before = rest;
        const struct operation operation = operation_read(&rest);
        if (operation.verb == VERB_INCOMPLETE || operation.verb == VERB_MALFORMED) {
            REQUIRE(rest.size == before.size);
            return false;
        }
        const size_t size = before.size - rest.size;
        struct ibid_span cut_short = fuzz_copy(ibid_span(before.data, size - 1));
        REQUIRE(operation_read(&cut_short).verb == VERB_INCOMPLETE);
        REQUIRE(operation.message.subject.size + operation.message.body.size < size);
        if (operation.verb == VERB_INFO && !info_read(&info, operation.text, &error))
            return false;
    }
    return true;
}
