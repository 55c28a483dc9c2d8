/* A write as it is stored.
 *
 *     key:   category:1, the queue's name, 0, number:8
 *     value: version:1, series:8, time:8, status:2, sealed(size of hops:2, hops, the request's text)
 */
#ifndef QUEUE_RECORD_H
#define QUEUE_RECORD_H

#include "queue.h"
#include "tag.h"

enum { METADATA_SIZE = 1 + 8 + 8 + 2, RECORD_OVERHEAD = METADATA_SIZE + IBID_SEAL_OVERHEAD };

/* The caller frees it. */
struct ibid_buffer write_key(const struct queue *queue, enum category category, uint64_t number);
bool write_key_read(struct ibid_span key, enum category *category, struct ibid_span *name, uint64_t *number);

/* Puts the metadata at the front of `value`, in place of any that is there. */
void metadata_write(struct metadata metadata, struct ibid_buffer *value);
/* False if the record is of another version. */
bool metadata_read(struct ibid_span value, struct metadata *metadata);

/* Begins what is to be sealed. The body follows. */
void contents_begin(struct ibid_buffer *plain, struct ibid_span hops, const struct ibid_head *request);

struct contents {
    struct ibid_buffer plain; /* which the rest points into */
    struct ibid_span hops;
    struct ibid_head request;
    struct ibid_span body;
};

/* The caller frees `plain`, even on failure. */
bool contents_read(const struct queues *queues, struct ibid_span value, struct contents *contents);

/* Writes into a stored request the Idempotency-Key that `tag` gave it, so that it keeps that under another
 * number. One that has a key, or cannot be read, is left as it is. Any thread may call this. */
void contents_keep_key(const struct queues *queues, struct tag tag, struct ibid_buffer *value);

/* "METHOD PATH" in ASCII, without the query or any token in the path. The caller frees it. */
char *contents_summary(const struct queues *queues, struct ibid_span value);

#endif
