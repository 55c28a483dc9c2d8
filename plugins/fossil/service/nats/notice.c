#include "service/nats/notice.h"

#include <jansson.h>
#include <stdlib.h>

enum { MAX_NOTICE = 4096 };

void notice_publish(struct endpoint *endpoint, const struct repo_summary *summary, bool is_hello)
{
    json_t *object = ibid_allocated(
        json_pack("{sI ss ss ss so*}", "rid", (json_int_t)summary->rid, "uuid",
                  is_hash(ibid_span_of(summary->uuid.hex)) ? summary->uuid.hex : "", "peer_id",
                  endpoint->id.text, "state", summary->state.hex, "hello", is_hello ? json_true() : NULL));
    char *text = ibid_allocated(json_dumps(object, JSON_COMPACT));

    endpoint_send(endpoint, endpoint->notices.text, NULL, IBID_SPAN(""), ibid_span_of(text));
    free(text);
    json_decref(object);
}

static bool read_members(struct notice *notice, const json_t *object, struct ibid_error *error)
{
    const struct ibid_span hub = ibid_span_of(json_string_value(json_object_get(object, "peer_id")));
    const struct ibid_span state = ibid_span_of(json_string_value(json_object_get(object, "state")));

    *notice = (struct notice){.is_hello = json_is_true(json_object_get(object, "hello"))};
    if (state.size && state.size <= SHA3_DIGITS)
        notice->state = hash_from(state);
    return hub.size == 0 || peer_id_read(&notice->hub, hub) ||
           ibid_fail(error, "its peer_id is not 1 to %d letters, digits, - or _", MAX_PEER_ID);
}

bool notice_read(struct notice *notice, struct ibid_span body, struct ibid_error *error)
{
    json_t *object = body.size <= MAX_NOTICE ? json_loadb(body.data, body.size, 0, NULL) : NULL;
    const bool is_read = json_is_object(object)
                             ? read_members(notice, object, error)
                             : ibid_fail(error, "it is not a JSON object of at most %d bytes", MAX_NOTICE);

    json_decref(object);
    return is_read;
}
