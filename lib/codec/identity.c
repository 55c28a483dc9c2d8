#include "codec/identity.h"

#include <ctype.h>
#include <ibid/hash.h>

static struct ibid_span query_value(struct ibid_span query, const char *key)
{
    for (struct ibid_span value, name; ibid_span_cut(&query, '&', &value);)
        if (ibid_span_cut(&value, '=', &name) && ibid_span_is(name, key))
            return value;
    return IBID_SPAN("");
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* What follows the first `name` that is a label: "name": VALUE, name=VALUE or <name>VALUE. This needs no
 * handler, so it works for forms and for formats that none understands. */
static struct ibid_span body_value(struct ibid_span body, const char *name)
{
    const char *const end = body.data + body.size;
    const size_t size = strlen(name);

    for (const char *at = body.data; (at = memmem(at, (size_t)(end - at), name, size));) {
        const bool begins_word = at == body.data || !is_word_byte(at[-1]);
        for (at += size; at < end && is_one_of(*at, "\"' \t");)
            at++;
        if (!begins_word || at == end || !is_one_of(*at, ":=>"))
            continue;
        for (at++; at < end && is_one_of(*at, "\"' \t\r\n");)
            at++;
        const char *value = at;
        while (at < end && !is_one_of(*at, "\"'<&,}\r\n"))
            at++;
        return ibid_span_trim(ibid_span_between(value, at));
    }
    return IBID_SPAN("");
}

uint32_t identity_template(const struct identity *identity, const struct message *request)
{
    struct ibid_span query = request->head.target;
    struct ibid_span path;
    struct ibid_span host = {0};
    uint64_t hash = ibid_hash_span(0, request->head.method);

    ibid_headers_find(request->head.headers, "Host", &host);
    for (size_t i = 0; i < host.size; i++)
        hash = ibid_hash_step(hash, (uint64_t)tolower((unsigned char)host.data[i]));
    ibid_span_cut(&query, '?', &path);
    for (struct ibid_span segment; ibid_span_cut(&path, '/', &segment);)
        if (segment.size)
            hash = ibid_hash_span(hash, segment);
    for (size_t i = 0; i < identity->query.count; i++)
        hash = ibid_hash_span(hash, query_value(query, identity->query.items[i]));
    for (size_t i = 0; i < identity->body.count; i++)
        hash = ibid_hash_span(hash, body_value(request->body, identity->body.items[i]));
    return (uint32_t)hash;
}
