/* The content types of Fossil's messages. */
#ifndef FOSSIL_SERVICE_MEDIA_H
#define FOSSIL_SERVICE_MEDIA_H

#include <ibid/head.h>

#define MEDIA_COMPRESSED "application/x-fossil"
#define MEDIA_PLAIN MEDIA_COMPRESSED "-uncompressed"
#define MEDIA_DEBUG MEDIA_COMPRESSED "-debug"

/* Without its parameters; empty if the head states none. */
static inline struct ibid_span media_of(const struct ibid_head *head)
{
    struct ibid_span value = {0}, type;

    ibid_headers_find(head->headers, "Content-Type", &value);
    ibid_span_cut(&value, ';', &type);
    return ibid_span_trim(type);
}

static inline bool media_is_fossil(struct ibid_span type)
{
    return ibid_span_is_nocase(type, MEDIA_COMPRESSED) || ibid_span_is_nocase(type, MEDIA_PLAIN) ||
           ibid_span_is_nocase(type, MEDIA_DEBUG);
}

#endif
