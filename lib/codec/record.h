/* A reference as it is stored: encrypted under the peer's secret, since requests hold credentials. */
#ifndef CODEC_RECORD_H
#define CODEC_RECORD_H

#include "codec/references.h"

/* A copy that another thread may read. It holds its documents. */
struct record {
    uint64_t number;
    char peer[IBID_MAX_NAME + 1];
    enum role role;
    struct secret secret;
    uint64_t asked_at;
    uint64_t latest_at[REPLY_SLOTS];
    struct document *request;
    struct document *replies[REPLY_SLOTS];
};

enum { RECORD_KEY_SIZE = 9 };

/* The keys of records sort together, from that of number 0. */
void record_key(uint64_t number, uint8_t key[RECORD_KEY_SIZE]);
/* 0 if `key` is not a record's. */
uint64_t record_number(struct ibid_span key);

/* About the size of the value that a reference is stored as. */
size_t record_size_of(const struct reference *reference);

void record_from_reference(struct record *record, const struct reference *reference);
void record_clear(struct record *record);

void record_write(const struct record *record, struct ibid_buffer *value);

bool record_is_later(struct ibid_span value);

/* Fills in all but the number. False if the value is damaged, of a later version, or under a secret that is
 * not in `keyring`; the record must be cleared either way. */
bool record_read(struct record *record, struct ibid_span value, const struct keyring *keyring);

#endif
