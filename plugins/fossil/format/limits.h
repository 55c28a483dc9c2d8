#ifndef FOSSIL_FORMAT_LIMITS_H
#define FOSSIL_FORMAT_LIMITS_H

enum {
    MAX_CONTENT_SIZE = 256 << 20, /* of an artifact or an unversioned file */
    MAX_MESSAGE_SIZE = 272 << 20, /* of a request or a reply, compressed or not */
    MAX_READING_SIZE = 8 << 20,   /* of the cards in a request from one who may write nothing */
    MAX_CARD_LINE = 64 << 10,
};

#endif
