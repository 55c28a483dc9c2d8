/* bdb: a store on disk, in Berkeley DB. This file decides what each failure means for the data. */
#include "folder.h"
#include "records.h"
#include "reserve.h"
#include "rewrite.h"
#include "system.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    FULL_DISK_ALLOWANCE = 16 << 10, /* by which a store may still grow once the disk is full */
    LEAST_TO_SHRINK = 1 << 20,      /* a B-tree's file above this size is rewritten when... */
    SHRINK_RATIO = 16,              /* ...it is this many times what it holds */
};

struct settings {
    uint64_t max_size;
};

struct store {
    struct folder folder;
    struct database database; /* closed by a failure, and opened again by the next call */
    struct reserve reserve;
    uint64_t max_size;
    uint64_t full_size;      /* what it may hold while the disk is full; otherwise 0 */
    uint64_t shrink_refused; /* what it held when it last failed to shrink; otherwise 0 */
    bool checked; /* every page is read once, and not again each time a full disk closes the database */
};

static void close_database(struct store *store)
{
    database_close(&store->database);
    system_forget_failure();
}

/* Follows each use of the database. Returns 0 if it worked, or else closes it and returns the cause. */
static int conclude(struct store *store, int status)
{
    const int cause = database_cause(&store->database, status);

    if (cause)
        close_database(store);
    return cause;
}

/* What was read is right even if a write failed meanwhile. */
static int conclude_reading(struct store *store, int status)
{
    const int cause = conclude(store, status);

    return status ? cause : 0;
}

/* Anything not listed, such as a full disk or a refused permission, leaves the data where it is. */
static bool is_damage(int cause)
{
    switch (cause) {
    case DB_NOTFOUND:
    case DB_PAGE_NOTFOUND:
    case DB_RUNRECOVERY:
    case DB_VERIFY_BAD:
    case EBADMSG:
    case EINVAL:
    case ENOENT:
        return true;
    default:
        return false;
    }
}

static bool is_lack_of_room(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

static bool explain(const struct store *store, int cause, struct ibid_error *error)
{
    const char *path = store->folder.path;

    if (cause == RECORDS_FULL)
        return ibid_fail(error, "the store in %s is full: max_size is %" PRIu64 " bytes", path,
                         store->max_size);
    if (cause == FOLDER_TOO_NEW)
        return ibid_fail(error, "the store in %s is from a later version of ibid: upgrade, or move it away",
                         path);
    return ibid_fail(error, "cannot use the store in %s: %s", path, db_strerror(cause));
}

/* The old data moves only once its successor is whole, so a disk that takes no writes never costs any. */
static int start_afresh(struct store *store)
{
    const int status = conclude(store, rewrite_draft(&store->folder, NULL, NULL, 0));

    return status ? status : folder_adopt_draft(&store->folder);
}

/* Says in `error` what happened. Returns true if it was damage, and an empty store has taken its place. */
static bool handle_failure(struct store *store, int cause, struct ibid_error *error)
{
    if (!is_damage(cause))
        return explain(store, cause, error);
    const int status = start_afresh(store);
    if (status)
        return explain(store, status, error);
    ibid_fail(error, "the store was damaged (%s); it is set aside in %s, and starts again empty",
              db_strerror(cause), store->folder.damaged);
    ibid_log(IBID_WARNING, "%s", error->text);
    return true;
}

/* From here on a status other than 0 is a cause, as `conclude` gives. */
static int open_data(struct store *store, enum database_mode mode)
{
    close_database(store);
    int status =
        folder_lacks_data(&store->folder) ? start_afresh(store) : folder_check_format(&store->folder);

    if (!status)
        status = database_open(&store->database, store->folder.data, mode);
    if (!status && !store->checked)
        status = database_check_pages(&store->database);
    store->checked |= !status;
    if (!status && mode == DATABASE_WRITE)
        status = database_trim_logs(&store->database);
    return conclude(store, status);
}

static int make_writable(struct store *store)
{
    struct ibid_error error;

    if (store->database.environment && !store->database.overlay)
        return 0;
    const int cause = open_data(store, DATABASE_WRITE);
    return is_damage(cause) && handle_failure(store, cause, &error) ? open_data(store, DATABASE_WRITE)
                                                                    : cause;
}

static int make_readable(struct store *store)
{
    if (store->database.environment || make_writable(store) == 0)
        return 0;
    return open_data(store, DATABASE_READ);
}

static void bdb_close(void *opened)
{
    struct store *store = opened;

    database_enter(&store->database);
    close_database(store);
    reserve_free(&store->reserve);
    folder_release(&store->folder);
    free(store);
}

/* A disk's trouble may pass, so each later call tries again and reports it. */
static void *bdb_open(const void *settings, const char *folder, struct ibid_error *error)
{
    struct store *store = ibid_alloc(sizeof *store);

    store->max_size = ((const struct settings *)settings)->max_size;
    database_enter(&store->database);
    if (folder_claim(&store->folder, folder, error)) {
        const int cause = make_readable(store);
        reserve_init(&store->reserve, store->folder.path);
        if (cause != FOLDER_TOO_NEW) {
            folder_drop_draft(&store->folder);
            return store;
        }
        explain(store, cause, error);
    }
    bdb_close(store);
    return NULL;
}

struct batch {
    const struct ibid_change *changes;
    size_t count;
    bool durable;
};

static int apply_in_place(struct store *store, struct batch batch)
{
    int status = make_writable(store);

    if (status)
        return status;
    status = records_apply(&store->database, batch.changes, batch.count, batch.durable, store->max_size);
    const int failure = conclude(store, status == RECORDS_FULL ? 0 : status);
    if (failure)
        return failure;
    /* A refused batch fills the log too. And a batch that is made stays made, even if its logs must stay. */
    const int cause = conclude(store, database_trim_logs(&store->database));
    return is_damage(cause) ? cause : status;
}

/* Replaces the files with new ones that hold the `size` bytes left by the batch, and no free pages or old
 * logs. If it fails, the old files are as good as they were. Leaves the reserve to be filled again. */
static bool apply_by_rewriting(struct store *store, struct batch batch, uint64_t size)
{
    reserve_release(&store->reserve);
    if (size > folder_free_space(&store->folder) / 2 || make_readable(store) != 0 ||
        conclude(store, rewrite_draft(&store->folder, &store->database, batch.changes, batch.count)) != 0)
        return false;
    close_database(store);
    const bool swapped = folder_swap_draft(&store->folder) == 0;
    folder_drop_draft(&store->folder);
    return swapped;
}

static int measure(struct store *store, struct batch batch, struct totals *totals)
{
    int status = make_readable(store);

    if (status)
        return status;
    status = records_measure(&store->database, batch.changes, batch.count, totals);
    return conclude_reading(store, status);
}

/* What is removed makes room inside the files for as much again, but the store does not grow. */
static int apply_on_full_disk(struct store *store, struct batch batch)
{
    struct totals totals;
    int cause = measure(store, batch, &totals);

    if (cause)
        return cause;
    if (!store->full_size)
        store->full_size = totals.before + FULL_DISK_ALLOWANCE;
    if (totals.after > totals.before && totals.after > store->max_size)
        return RECORDS_FULL;
    if (totals.after > store->full_size)
        return ENOSPC;
    reserve_release_most(&store->reserve);
    /* The log takes a copy of what is removed. */
    const bool may_fit = totals.before < totals.after + folder_free_space(&store->folder);
    cause = may_fit || totals.before <= totals.after ? apply_in_place(store, batch) : ENOSPC;
    if (is_lack_of_room(cause) && apply_by_rewriting(store, batch, totals.after))
        cause = 0;
    reserve_fill(&store->reserve);
    return cause;
}

/* Berkeley DB never gives space back by itself. */
static void shrink_if_mostly_free(struct store *store)
{
    const uint64_t file_size = folder_tree_size(&store->folder);
    const struct batch nothing = {0};
    struct totals totals;

    if (file_size <= LEAST_TO_SHRINK || measure(store, nothing, &totals) != 0)
        return;
    if (totals.after > file_size / SHRINK_RATIO) {
        store->shrink_refused = 0;
    } else if (!store->shrink_refused || totals.after < store->shrink_refused / 2) {
        store->shrink_refused = apply_by_rewriting(store, nothing, totals.after) ? 0 : totals.after + 1;
        reserve_fill(&store->reserve);
    }
}

static bool bdb_apply(void *opened, const struct ibid_change *changes, size_t count, bool durable,
                      struct ibid_error *error)
{
    struct store *store = opened;
    const struct batch batch = {changes, count, durable};

    database_enter(&store->database);
    if (durable)
        reserve_create(&store->reserve);
    int cause = reserve_fill(&store->reserve) ? apply_in_place(store, batch) : ENOSPC;
    if (!cause)
        store->full_size = 0;
    else if (is_lack_of_room(cause))
        cause = apply_on_full_disk(store, batch);
    if (cause)
        handle_failure(store, cause, error);
    else if (count && changes[0].remove)
        shrink_if_mostly_free(store);
    return !cause;
}

/* For a read that could not begin. A store that could not be made yet holds nothing. */
static bool is_empty_or_explain(const struct store *store, int cause, struct ibid_error *error)
{
    return folder_lacks_data(&store->folder) || explain(store, cause, error);
}

static bool finish_reading(struct store *store, int status, struct ibid_error *error)
{
    const int cause = conclude_reading(store, status);

    if (cause)
        handle_failure(store, cause, error);
    return !cause;
}

static bool bdb_scan(void *opened, struct ibid_span from, ibid_store_visitor *visit, void *context,
                     struct ibid_error *error)
{
    struct store *store = opened;

    database_enter(&store->database);
    const int cause = make_readable(store);
    return cause ? is_empty_or_explain(store, cause, error)
                 : finish_reading(store, records_scan(&store->database, from, visit, context), error);
}

static bool bdb_get(void *opened, struct ibid_span key, struct ibid_buffer *value, struct ibid_error *error)
{
    struct store *store = opened;

    database_enter(&store->database);
    const int cause = make_readable(store);
    return cause ? is_empty_or_explain(store, cause, error)
                 : finish_reading(store, records_get(&store->database, key, value), error);
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, max_size, SIZE), .fallback = "256MiB", .least = 1,
     .help = "The most bytes of keys and values to hold"},
    {0},
};

IBID_STORE(.name = "bdb", .summary = "Keeps records on disk, in Berkeley DB",
           .options = {.rows = options, .size = sizeof(struct settings)}, .open = bdb_open,
           .apply = bdb_apply, .scan = bdb_scan, .get = bdb_get, .close = bdb_close);
