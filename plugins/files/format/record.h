/* A record: its owner's signed word on one path of a folder at one time. */
#ifndef FILES_FORMAT_RECORD_H
#define FILES_FORMAT_RECORD_H

#include "account.h"
#include "cid.h"

#include <time.h>

/* Where files wait, inside a folder that is being filled, until they are whole. */
#define DRAFTS_FOLDER ".ibid-drafts"

enum { MAX_READERS = 64, MAX_PATH_SIZE = 4000, MAX_DEPTH = 128, MAX_BLOB_SIZE = 8 << 20 };

/* Who may read, besides the owner. */
struct readers {
    bool everyone;
    size_t count;
    const struct account *accounts;
};

/* As it lies in a record. */
struct chunk {
    struct digest digest;
    uint8_t size[4];
};

/* Its pointers are into the bytes that it was read from. */
struct record {
    struct digest space;
    uint64_t signed_at; /* milliseconds since 1970 */
    struct ibid_span path;
    struct readers readers;
    bool is_deletion;
    bool is_displaced; /* a deletion only to make way for another path, so the file is to be kept aside */
    unsigned mode;
    struct timespec modified;
    uint64_t size; /* of its chunks together */
    const struct chunk *chunks;
    size_t chunk_count;
};

struct chunk chunk_of(struct ibid_span bytes);
size_t chunk_size(const struct chunk *chunk);

void record_write(const struct record *record, const struct own_key *owner, struct ibid_buffer *out);

/* False if it is malformed, of a later version, or has a path that could leave its folder. */
bool record_read(struct ibid_span bytes, struct record *record);

/* Of bytes that record_read took. */
bool record_is_signed_by(struct ibid_span bytes, const struct account *owner);

/* `reader` is NULL for someone with no account. */
bool readers_include(const struct readers *readers, const struct account *reader);
bool readers_equal(const struct readers *a, const struct readers *b);

/* Adds "everyone" or an account to `readers`, whose accounts are kept in `room`. */
bool readers_add(struct readers *readers, struct account room[MAX_READERS], struct ibid_span text,
                 struct ibid_error *error);

#endif
