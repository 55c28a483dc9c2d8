/* A write as it is stored.
 *
 *     key:   shelf:1, the queue's name, 0, number:8
 *     value: version:1, series:8, time:8, status:2, sealed(size of hops:2, hops, the request's text)
 */
#ifndef QUEUE_RECORD_H
#define QUEUE_RECORD_H

#include "queue.h"

enum {
    LABEL_SIZE = 1 + 8 + 8 + 2,
    RECORD_OVERHEAD = LABEL_SIZE + 12 + TAG_SIZE /* with its nonce and tag */
};

/* The caller frees it. */
struct ibid_buffer write_key(const struct queue *queue, enum shelf shelf, uint64_t number);
bool write_key_read(struct ibid_span key, enum shelf *shelf, struct ibid_span *name, uint64_t *number);

/* Puts the label at the front of `value`, in place of any that is there. */
void label_write(struct label label, struct ibid_buffer *value);
/* False if the record is of another version. */
bool label_read(struct ibid_span value, struct label *label);

/* Begins what is to be sealed. The body follows. */
void contents_begin(struct ibid_buffer *plain, struct ibid_span hops, const struct ibid_head *request);

struct contents {
    struct ibid_buffer plain; /* which the rest points into */
    struct ibid_span hops;
    struct message request;
};

/* The caller frees `plain`, even on failure. */
bool contents_read(const struct queues *queues, struct ibid_span value, struct contents *contents);

/* Writes into a stored request the Idempotency-Key that `mark` gave it, so that it keeps that under another
 * number. One that has a key, or cannot be read, is left as it is. Any thread may call this. */
void contents_keep_key(const struct queues *queues, struct mark mark, struct ibid_buffer *value);

/* "METHOD PATH" in ASCII, without the query or any token in the path. The caller frees it. */
char *contents_summary(const struct queues *queues, struct ibid_span value);

#endif
