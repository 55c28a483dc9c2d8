/* The headers that a hop must understand, sorted by name into kinds. A set of kinds is their bitwise or. */
#ifndef HTTP_FIELDS_H
#define HTTP_FIELDS_H

#include <ibid/head.h>

enum field_kind {
    FIELD_OTHER = 0,
    FIELD_CONNECTION = 1 << 0,
    FIELD_CONTENT_LENGTH = 1 << 1,
    FIELD_EXPECT = 1 << 2,
    FIELD_HOST = 1 << 3,
    FIELD_TRAILER = 1 << 4,
    FIELD_TRANSFER_ENCODING = 1 << 5,
    FIELD_UPGRADE = 1 << 6,
    FIELD_OTHER_HOP = 1 << 7,
    FIELD_LOCATION = 1 << 8, /* or Content-Location */
    FIELD_CHALLENGE = 1 << 9,
    FIELD_AUTHORIZATION = 1 << 10,

    /* What each hop writes for itself. */
    FIELDS_OF_HOP =
        FIELD_CONNECTION | FIELD_CONTENT_LENGTH | FIELD_TRANSFER_ENCODING | FIELD_UPGRADE | FIELD_OTHER_HOP,
    FIELDS_NOT_TRAILERS = FIELDS_OF_HOP | FIELD_EXPECT | FIELD_HOST,
};

enum field_kind field_kind_of(struct ibid_span name);

/* Finds which kinds are present. False if `headers` is not in the form that <ibid/head.h> lays down. */
bool fields_survey(struct ibid_span headers, unsigned *kinds);

/* Removes the headers of these kinds, and those that Connection names and a hop can do without. False, with
 * nothing removed, if it names unreasonably many. */
bool fields_remove(struct ibid_buffer *headers, unsigned kinds);

#endif
