#include "reconcile_json.h"

#include "../reconcile/reconcile.h"

#include <jansson.h>
#include <openssl/evp.h>
#include <stdlib.h>

/* A parsed value takes up to 250 bytes, however short its text. A full message of real ranges has half as
 * many. */
enum { MOST_VALUES = 1 << 17 };

static const char *const mode_names[] = {"skip", "fingerprint", "list"};
static const char *const depth_names[] = {"subtree", "children", "exact"};

static size_t range_size(const struct range *range, const struct bound *lower)
{
    (void)lower;
    return (range->mode == RANGE_FINGERPRINT ? 150 : 90) +
           2 * (range->bound.size > CID_SIZE ? range->bound.size : CID_SIZE);
}

static const struct form json_form = {range_size, sizeof "{\"/\":\"b\"}," + (8 * CID_SIZE + 4) / 5};

static bool find_name(const char *const names[3], const char *name, unsigned *index)
{
    for (*index = 0; *index < 3; ++*index)
        if (strcmp(names[*index], name) == 0)
            return true;
    return false;
}

/* `size` is at most a digest's. */
static json_t *bytes_json(const void *bytes, size_t size)
{
    char text[2 * DIGEST_SIZE];

    EVP_EncodeBlock((unsigned char *)text, bytes, (int)size);
    return json_pack("{s{ss%}}", "/", "bytes", text, strcspn(text, "="));
}

/* Base64, padded or not. False unless it is just `size` bytes, which is at most a digest's. */
static bool read_bytes(json_t *json, void *bytes, size_t size)
{
    char padded[2 * DIGEST_SIZE];
    unsigned char plain[2 * DIGEST_SIZE];
    const size_t digits = (4 * size + 2) / 3;
    const char *text;

    if (json_unpack(json, "{s{ss}}", "/", "bytes", &text) != 0 || strcspn(text, "=") != digits)
        return false;
    memset(padded, 'A', sizeof padded);
    memcpy(padded, text, digits);
    if (EVP_DecodeBlock(plain, (unsigned char *)padded, (int)(digits + 3) / 4 * 4) < 0)
        return false;
    memcpy(bytes, plain, size);
    return true;
}

static json_t *cid_json(struct ibid_span cid)
{
    char *text = cid_text(cid);
    json_t *json = json_pack("{ss}", "/", text);

    free(text);
    return json;
}

static bool read_range(json_t *json, struct range *range, struct ibid_error *error)
{
    const char *mode, *cid = NULL;
    json_t *fingerprint = NULL;
    json_int_t time;
    json_error_t problem;
    unsigned index;

    if (json_unpack_ex(json, &problem, 0, "{ss sI s?{ss} s?o}", "mode", &mode, "boundTs", &time, "boundCid",
                       "/", &cid, "fingerprint", &fingerprint) != 0)
        return ibid_fail(error, "a range is malformed: %s", problem.text);
    if (!find_name(mode_names, mode, &index) || time < 0)
        return ibid_fail(
            error, "a range needs a mode of skip, fingerprint or list, and a boundTs that is not negative");
    *range = (struct range){.mode = (enum range_mode)index, .bound.time = (uint64_t)time};
    if (cid && (cid[0] != 'b' || !(range->bound.size = base32_read(ibid_span_of(cid + 1), range->bound.cid,
                                                                   MAX_BOUND_CID_SIZE))))
        return ibid_fail(error, "a boundCid must be a CID in base32");
    return range->mode != RANGE_FINGERPRINT ||
           read_bytes(fingerprint, &range->fingerprint, FINGERPRINT_SIZE) ||
           ibid_fail(error, "a fingerprint must be %d bytes", FINGERPRINT_SIZE);
}

/* `space` stays zero, which is no space's id, if it is not one of ours by its length. */
static bool read_input(json_t *request, struct digest *space, struct scope *scope, struct ranges *ranges,
                       struct ibid_error *error)
{
    const char *key, *node = "", *depth = "subtree";
    json_t *space_json, *list;
    json_error_t problem;
    unsigned index;
    struct range range;

    if (json_unpack_ex(request, &problem, 0, "{ss s{s{so s?s s?s} so}}", "key", &key, "input", "scope",
                       "space", &space_json, "node", &node, "depth", &depth, "ranges", &list) != 0)
        return ibid_fail(error, "%s", problem.text);
    if (strcmp(key, "Reconcile") != 0 || !find_name(depth_names, depth, &index) || !json_is_array(list))
        return ibid_fail(error, "key must be Reconcile, depth exact, children or subtree, and ranges a list");
    read_bytes(space_json, space, sizeof *space);
    *scope = (struct scope){.node = ibid_span_of(node + strspn(node, "/")), .depth = (enum depth)index};
    while (scope->node.size && scope->node.data[scope->node.size - 1] == '/')
        scope->node.size--;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read_range(json_array_get(list, i), &range, error) ||
            (!ranges_add(ranges, &range) && !ibid_fail(error, "the ranges' bounds must rise")))
            return false;
    return true;
}

static json_t *range_json(const struct range *range)
{
    const struct bound *bound = &range->bound;
    json_t *json = json_pack("{ss sI}", "mode", mode_names[range->mode], "boundTs", (json_int_t)bound->time);
    /* The front of one of our CIDs sorts as that CID padded with zeros, which is one that others can parse.
     */
    const bool is_front = bound->size > CID_PREFIX_SIZE && bound->size < CID_SIZE &&
                          memcmp(bound->cid, CID_PREFIX, CID_PREFIX_SIZE) == 0;

    if (bound->size)
        json_object_set_new(json, "boundCid",
                            cid_json(ibid_span(bound->cid, is_front ? CID_SIZE : bound->size)));
    if (range->mode == RANGE_FINGERPRINT)
        json_object_set_new(json, "fingerprint", bytes_json(&range->fingerprint, FINGERPRINT_SIZE));
    if (range->mode == RANGE_LIST)
        json_object_set_new(json, "cids", json_array());
    for (size_t i = 0; i < range->count; i++) {
        uint8_t cid[CID_SIZE];
        cid_of(&range->listed.items[i].digest, cid);
        json_array_append_new(json_object_get(json, "cids"), cid_json(ibid_span(cid, sizeof cid)));
    }
    return json;
}

static char *text_of(json_t *json)
{
    char *text = ibid_allocated(json_dumps(json, JSON_COMPACT));

    json_decref(json);
    return text;
}

static void add_json(json_t *json, struct ibid_buffer *reply)
{
    char *text = text_of(json);

    ibid_buffer_add(reply, ibid_span_of(text));
    free(text);
}

void json_error_write(const char *code, const char *message, struct ibid_buffer *reply)
{
    /* A message may quote bytes that are not UTF-8, and is then null. */
    add_json(json_pack("{s{ss so?}}", "error", "code", code, "message", json_string(message)), reply);
}

static void answer(struct space *space, const struct scope *scope, const struct ranges *asked,
                   struct ibid_buffer *reply)
{
    struct ranges ranges = {0};

    reconcile_answer(space_lock_view(space, scope, NULL), asked, &json_form, &ranges);
    ibid_buffer_add(reply, IBID_SPAN("{\"ranges\":["));
    for (struct range_walk walk = ranges_walk(&ranges); ranges_next(&walk);) {
        add_json(range_json(&walk.range), reply);
        ibid_buffer_add(reply, ibid_span(",", walk.rest.size > 0));
    }
    ibid_buffer_add(reply, IBID_SPAN("]}"));
    space_unlock_view(space);
    ranges_free(&ranges);
}

static json_t *parse(struct ibid_span text, struct ibid_error *error)
{
    json_error_t problem;
    size_t values = 0;

    for (size_t i = 0; i < text.size; i++)
        values += text.data[i] == '{' || text.data[i] == '[' || text.data[i] == ',';
    if (values > MOST_VALUES) {
        ibid_fail(error, "a message has at most %d values", MOST_VALUES);
        return NULL;
    }
    json_t *json = json_loadb(text.size ? text.data : "", text.size, 0, &problem);
    if (!json)
        ibid_fail(error, "not JSON: %s", problem.text);
    return json;
}

unsigned reconcile_json_answer(struct registry *registry, struct ibid_span request, struct ibid_buffer *reply)
{
    struct digest space = {0};
    struct scope scope;
    struct ranges asked = {0};
    struct ibid_error error;
    json_t *json = parse(request, &error);
    const bool valid = json && read_input(json, &space, &scope, &asked, &error);

    if (valid)
        answer(registry_find(registry, &space), &scope, &asked, reply);
    else
        json_error_write("invalid-argument", error.text, reply);
    ranges_free(&asked);
    json_decref(json);
    return valid ? 200 : 400;
}

char *scope_json(const struct space *space)
{
    return text_of(
        json_pack("{so ss}", "space", bytes_json(&space->id, sizeof space->id), "depth", "subtree"));
}
