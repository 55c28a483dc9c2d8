#include "router/match.h"

#include "runtime/runtime.h"

#include <ctype.h>
#include <stdlib.h>

struct address address_of(const struct ibid_head *request, const char *from)
{
    struct address address = {.host = ibid_request_host(request), .from = from};
    struct ibid_span target = request->target, rest = {0}, name;

    ibid_span_cut(&target, '?', &address.path);
    ibid_headers_find(request->headers, "Host", &rest);
    rest = ibid_span_after(rest, address.host.size);
    if (!ibid_span_cut(&rest, ':', &name) || !ibid_span_to_number(rest, &address.port))
        address.port = 80;
    return address;
}

static bool next_segment(struct ibid_span *rest, struct ibid_span *segment)
{
    while (ibid_span_cut(rest, '/', segment))
        if (segment->size)
            return true;
    return false;
}

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

/* Takes one character, percent-decoded, off a span that is not empty. */
static char next_character(struct ibid_span *rest)
{
    const char *at = rest->data;
    const bool escaped =
        at[0] == '%' && rest->size >= 3 && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);

    *rest = ibid_span_after(*rest, escaped ? 3 : 1);
    return (char)(escaped ? hex_value(at[1]) * 16 + hex_value(at[2]) : at[0]);
}

/* An origin reads /%61dmin as /admin, so a pipeline must too. */
static bool segments_equal(struct ibid_span a, struct ibid_span b)
{
    while (a.size && b.size)
        if (next_character(&a) != next_character(&b))
            return false;
    return a.size == b.size;
}

static bool path_matches(const char *prefix, struct ibid_span path)
{
    struct ibid_span rest = ibid_span_of(prefix);

    for (struct ibid_span wanted, given; next_segment(&rest, &wanted);)
        if (!next_segment(&path, &given) || !segments_equal(wanted, given))
            return false;
    return true;
}

/* Unless told otherwise a node answers anyone, but relays only for its own clients. */
static bool source_matches(const struct pipeline_config *pipeline, const char *from)
{
    const struct ibid_texts allowed = pipeline->match.from;

    if (!allowed.items)
        return pipeline->origin || !from;
    for (size_t i = 0; i < allowed.count; i++)
        if (strcmp(allowed.items[i], "local") == 0 ? !from : from && strcmp(allowed.items[i], from) == 0)
            return true;
    return false;
}

bool host_matches(const char *pattern, struct ibid_span host, struct ibid_span *peer)
{
    const char *gap = strstr(pattern, IBID_ANY_PEER);

    if (!gap)
        return ibid_span_is_nocase(host, pattern);
    const struct ibid_span before = ibid_span_between(pattern, gap);
    const struct ibid_span after = ibid_span_of(gap + strlen(IBID_ANY_PEER));
    if (host.size <= before.size + after.size)
        return false;
    *peer = ibid_span(host.data + before.size, host.size - before.size - after.size);
    return ibid_span_equal_nocase(ibid_span(host.data, before.size), before) &&
           ibid_span_equal_nocase(ibid_span_after(host, host.size - after.size), after) &&
           ibid_name_is_valid(*peer);
}

static bool pipeline_serves(const struct pipeline_config *pipeline, struct ibid_span host, const char *from)
{
    struct ibid_span peer;

    return (!pipeline->match.host || host_matches(pipeline->match.host, host, &peer)) &&
           source_matches(pipeline, from);
}

bool ibid_pipeline_serves(const struct ibid_pipeline *pipeline, struct ibid_span host, const char *from)
{
    return pipeline_serves(pipeline_config_of(pipeline), host, from);
}

bool pipeline_matches(const struct pipeline_config *pipeline, const struct address *address)
{
    const struct match *match = &pipeline->match;

    return pipeline_serves(pipeline, address->host, address->from) &&
           (!match->port || match->port == address->port) && path_matches(match->path, address->path);
}

/* A pattern that fits a name which no config spells fits any name in that place. */
static bool host_covers(const char *pattern, const char *other)
{
    const char *gap = strstr(other, IBID_ANY_PEER);
    struct ibid_span peer;

    if (!gap)
        return host_matches(pattern, ibid_span_of(other), &peer);
    char *sample = ibid_format("%.*s_%s", (int)(gap - other), other, gap + strlen(IBID_ANY_PEER));
    const bool covers = strstr(pattern, IBID_ANY_PEER) && host_matches(pattern, ibid_span_of(sample), &peer);
    free(sample);
    return covers;
}

bool pipeline_covers(const struct pipeline_config *first, const struct pipeline_config *second,
                     const char *from)
{
    const struct match *wide = &first->match, *narrow = &second->match;

    return (!wide->host || (narrow->host && host_covers(wide->host, narrow->host))) &&
           (!wide->port || wide->port == narrow->port) &&
           path_matches(wide->path, ibid_span_of(narrow->path)) && source_matches(first, from);
}

/* Servers differ in what ends a segment: some take a backslash, an escaped slash, a ';' or a NUL. */
bool path_has_dot_segment(struct ibid_span path)
{
    size_t dots = 0;
    bool only_dots = true;

    for (bool at_end = false; !at_end;) {
        at_end = path.size == 0;
        const int c = at_end ? '/' : next_character(&path);
        const bool separates = c == '/' || c == '\\';
        if ((separates || c == ';' || c == '#' || c == '\0') && only_dots && (dots == 1 || dots == 2))
            return true;
        only_dots = separates || (only_dots && c == '.');
        dots = separates ? 0 : dots + 1;
    }
    return false;
}
