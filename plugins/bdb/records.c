#include "records.h"

#include "system.h"

#include <ibid/buffer.h>

#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>

/* The first byte of a key in the tree. The total sorts last, so every scan ends on it. */
enum { RECORD_TAG = 'r', TOTAL_TAG = 't' };

struct batch {
    DB *tree;
    DB_TXN *transaction;
    struct ibid_buffer key; /* the entry in hand, with its tag */
    uint64_t total;
};

static DBT lend(struct ibid_span span)
{
    return (DBT){.data = (void *)span.data, .size = (uint32_t)span.size};
}

static void set_key(struct ibid_buffer *buffer, char tag, struct ibid_span key)
{
    buffer->size = 0;
    ibid_buffer_add_byte(buffer, (unsigned)tag);
    ibid_buffer_add(buffer, key);
}

static int put(const struct batch *batch, struct ibid_span value)
{
    DBT key = lend(ibid_buffer_span(&batch->key)), data = lend(value);

    return batch->tree->put(batch->tree, batch->transaction, &key, &data, 0);
}

/* Gives the size of a value, and the value too if it fits in `room`. */
static int get(const struct batch *batch, void *value, uint32_t room, uint32_t *size)
{
    DBT key = lend(ibid_buffer_span(&batch->key)),
        data = {.data = value, .ulen = room, .flags = DB_DBT_USERMEM};
    const int status = batch->tree->get(batch->tree, batch->transaction, &key, &data, 0);

    *size = data.size;
    return status == DB_BUFFER_SMALL ? 0 : status;
}

static int read_total(struct batch *batch)
{
    uint64_t stored = 0;
    uint32_t size;

    set_key(&batch->key, TOTAL_TAG, IBID_SPAN(""));
    const int status = get(batch, &stored, sizeof stored, &size);
    batch->total = le64toh(stored);
    return status;
}

static int write_total(struct batch *batch)
{
    const uint64_t stored = htole64(batch->total);

    set_key(&batch->key, TOTAL_TAG, IBID_SPAN(""));
    return put(batch, ibid_span(&stored, sizeof stored));
}

static int make_change(struct batch *batch, const struct ibid_change *change)
{
    uint32_t old_size;

    set_key(&batch->key, RECORD_TAG, change->key);
    const int status = get(batch, NULL, 0, &old_size);
    if (status && status != DB_NOTFOUND)
        return status;
    const bool present = status == 0;
    if (present)
        batch->total -= change->key.size + old_size;
    if (change->remove) {
        DBT key = lend(ibid_buffer_span(&batch->key));
        return present ? batch->tree->del(batch->tree, batch->transaction, &key, 0) : 0;
    }
    batch->total += change->key.size + change->value.size;
    return put(batch, change->value);
}

static int make_changes(struct batch *batch, const struct ibid_change *changes, size_t count,
                        uint64_t max_size)
{
    int status = read_total(batch);
    const uint64_t before = batch->total;

    for (size_t i = 0; i < count && !status; i++)
        status = system_context.write_error ? system_context.write_error : make_change(batch, &changes[i]);
    if (status)
        return status;
    return batch->total > max_size && batch->total > before ? RECORDS_FULL : write_total(batch);
}

static int begin(struct batch *batch, const struct database *database, bool durable)
{
    *batch = (struct batch){.tree = database->tree};
    return database->environment->txn_begin(database->environment, NULL, &batch->transaction,
                                            durable ? DB_TXN_SYNC : DB_TXN_WRITE_NOSYNC);
}

/* Commits if `status` is 0, and otherwise passes it on. Undoing reads files that may be what failed, and a
 * transaction that cannot be undone crashes Berkeley DB as it closes. So after a failure it ends in memory
 * alone, and the next recovery undoes what reached the disk. */
static int finish(struct batch *batch, int status)
{
    ibid_buffer_free(&batch->key);
    if (!status)
        return batch->transaction->commit(batch->transaction, 0);
    if (status == RECORDS_FULL) {
        const int undoing = batch->transaction->abort(batch->transaction);
        return undoing ? undoing : status;
    }
    DB_ENV *environment = batch->tree->get_env(batch->tree);
    system_divert_writes();
    environment->set_flags(environment, DB_NOPANIC, 1);
    batch->transaction->commit(batch->transaction, DB_TXN_NOSYNC);
    return status;
}

int records_create(const struct database *database)
{
    struct batch batch;
    const int status = begin(&batch, database, true);

    return status ? status : finish(&batch, write_total(&batch));
}

int records_apply(const struct database *database, const struct ibid_change *changes, size_t count,
                  bool durable, uint64_t max_size)
{
    struct batch batch;
    const int status = begin(&batch, database, durable);

    return status ? status : finish(&batch, make_changes(&batch, changes, count, max_size));
}

int records_measure(const struct database *database, const struct ibid_change *changes, size_t count,
                    struct totals *totals)
{
    struct batch batch = {.tree = database->tree};
    uint64_t added = 0, removed = 0;
    int status = read_total(&batch);

    for (const struct ibid_change *change = changes; !status && count--; change++) {
        uint32_t old_size;

        set_key(&batch.key, RECORD_TAG, change->key);
        status = get(&batch, NULL, 0, &old_size);
        removed += status ? 0 : change->key.size + old_size;
        added += change->remove ? 0 : change->key.size + change->value.size;
        status = status == DB_NOTFOUND ? 0 : status;
    }
    ibid_buffer_free(&batch.key);
    *totals = (struct totals){batch.total, batch.total + added - MIN(removed, batch.total + added)};
    return status;
}

/* The memory that a cursor would supply outlives it, and so would keep an idle node large. */
static int visit_from(DBC *cursor, struct ibid_span start, ibid_store_visitor *visit, void *context)
{
    DBT key = {.data = ibid_copy(start), .size = (uint32_t)start.size, .flags = DB_DBT_REALLOC};
    DBT value = {.flags = DB_DBT_REALLOC};
    int status = cursor->get(cursor, &key, &value, DB_SET_RANGE);

    while (
        !status && *(const char *)key.data == RECORD_TAG &&
        visit(context, ibid_span_after(ibid_span(key.data, key.size), 1), ibid_span(value.data, value.size)))
        status = cursor->get(cursor, &key, &value, DB_NEXT);
    free(key.data);
    free(value.data);
    return status;
}

int records_scan(const struct database *database, struct ibid_span from, ibid_store_visitor *visit,
                 void *context)
{
    struct ibid_buffer start = {0};
    DBC *cursor;
    int status = database->tree->cursor(database->tree, NULL, &cursor, 0);

    if (status)
        return status;
    set_key(&start, RECORD_TAG, from);
    status = visit_from(cursor, ibid_buffer_span(&start), visit, context);
    cursor->close(cursor);
    ibid_buffer_free(&start);
    return status;
}

int records_get(const struct database *database, struct ibid_span key, struct ibid_buffer *value)
{
    struct ibid_buffer tagged = {0};

    set_key(&tagged, RECORD_TAG, key);
    DBT wanted = lend(ibid_buffer_span(&tagged)), found = {.flags = DB_DBT_REALLOC};
    const int status = database->tree->get(database->tree, NULL, &wanted, &found, 0);
    if (!status)
        ibid_buffer_add(value, ibid_span(found.data, found.size));
    free(found.data);
    ibid_buffer_free(&tagged);
    return status == DB_NOTFOUND ? 0 : status;
}
