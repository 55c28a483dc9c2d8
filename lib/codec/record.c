#include "codec/record.h"

#include <ibid/bytes.h>
#include <stdio.h>

enum { KEY_PREFIX = 'r', RECORD_VERSION = 1, FIXED_SIZE = 75 };

void record_key(uint64_t number, uint8_t key[RECORD_KEY_SIZE])
{
    key[0] = KEY_PREFIX;
    ibid_store_big(key + 1, number, 8);
}

uint64_t record_number(struct ibid_span key)
{
    return key.size == RECORD_KEY_SIZE && key.data[0] == KEY_PREFIX ? ibid_load_big(key.data + 1, 8) : 0;
}

size_t record_size_of(const struct reference *reference)
{
    size_t size = FIXED_SIZE + strlen(reference->lane->owner->peer) + reference->request->text.size;

    for (unsigned slot = 0; slot < REPLY_SLOTS; slot++)
        size += reference->replies[slot] ? reference->replies[slot]->text.size : 0;
    return size;
}

void record_from_reference(struct record *record, const struct reference *reference)
{
    const struct references *references = reference->lane->owner;

    *record = (struct record){.number = reference->stored_as,
                              .role = references->role,
                              .secret = references->secret,
                              .asked_at = reference->asked_at,
                              .request = document_hold(reference->request)};
    snprintf(record->peer, sizeof record->peer, "%s", references->peer);
    for (unsigned slot = 0; slot < REPLY_SLOTS; slot++) {
        record->latest_at[slot] = reference->latest_at[slot];
        record->replies[slot] = document_hold(reference->replies[slot]);
    }
}

void record_clear(struct record *record)
{
    document_release(record->request);
    for (unsigned slot = 0; slot < REPLY_SLOTS; slot++)
        document_release(record->replies[slot]);
    *record = (struct record){0};
}

void record_write(const struct record *record, struct ibid_buffer *value)
{
    struct ibid_buffer plain = {0};

    ibid_put_counted(&plain, ibid_span_of(record->peer), 1);
    ibid_put_big(&plain, record->role, 1);
    ibid_put_big(&plain, record->asked_at, 8);
    ibid_put_counted(&plain, record->request->text, 4);
    for (unsigned slot = 0; slot < REPLY_SLOTS; slot++) {
        ibid_put_big(&plain, record->latest_at[slot], 8);
        ibid_put_counted(&plain, record->replies[slot] ? record->replies[slot]->text : IBID_SPAN(""), 4);
    }
    ibid_put_big(value, RECORD_VERSION, 1);
    ibid_buffer_add(value, ibid_span(record->secret.id, SECRET_ID_SIZE));
    ibid_seal(record->secret.store_key, ibid_buffer_span(&plain), value);
    ibid_buffer_free(&plain);
}

static bool read_plain(struct record *record, struct ibid_span plain)
{
    struct ibid_reader in = {.rest = plain};
    const struct ibid_span peer = ibid_take_counted(&in, 1);
    bool valid = ibid_name_is_valid(peer);

    snprintf(record->peer, sizeof record->peer, "%.*s", IBID_SPAN_ARGS(peer));
    record->role = ibid_take_big(&in, 1) ? ROLE_ANSWERER : ROLE_ASKER;
    record->asked_at = ibid_take_big(&in, 8);
    record->request = document_new(ibid_take_counted(&in, 4));
    for (unsigned slot = 0; slot < REPLY_SLOTS; slot++) {
        record->latest_at[slot] = ibid_take_big(&in, 8);
        record->replies[slot] = document_new(ibid_take_counted(&in, 4));
        valid &= !record->replies[slot] || document_is_reply(record->replies[slot]);
    }
    return valid && ibid_reader_finished(&in) && record->request && !document_is_reply(record->request);
}

bool record_is_later(struct ibid_span value)
{
    return value.size && ibid_load_big(value.data, 1) > RECORD_VERSION;
}

bool record_read(struct record *record, struct ibid_span value, const struct keyring *keyring)
{
    struct ibid_reader in = {.rest = value};
    struct ibid_buffer plain = {0};
    uint8_t id[SECRET_ID_SIZE];
    const uint64_t version = ibid_take_big(&in, 1);

    ibid_take_into(&in, id, sizeof id);
    const struct secret *secret = keyring_find(keyring, id, NULL);
    if (version != RECORD_VERSION || !secret)
        return false;
    record->secret = *secret;
    const bool read =
        ibid_unseal(secret->store_key, in.rest, &plain) && read_plain(record, ibid_buffer_span(&plain));
    ibid_buffer_free(&plain);
    return read;
}
