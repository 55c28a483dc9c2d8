/* bdb: a store on disk, in Berkeley DB. This file decides what each failure means for the data. */
#include "folder.h"
#include "records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct settings {
    uint64_t max_size;
};

struct store {
    struct folder folder;
    struct database database; /* closed by a failure, and opened again by the next call */
    uint64_t max_size;
    bool checked; /* every page is read once, and not again each time a full disk closes the database */
};

/* Closes the database after a failure, and returns what lay behind it. */
static int abandon(struct store *store, int status)
{
    const int cause = store->database.panic_cause ? store->database.panic_cause : status;

    database_close(&store->database);
    return cause;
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
    int status = folder_begin_draft(&store->folder);

    if (!status)
        status = database_open(&store->database, store->folder.draft, true);
    if (!status)
        status = records_create(&store->database);
    if (status)
        return abandon(store, status);
    database_close(&store->database);
    return folder_adopt_draft(&store->folder);
}

/* Says in `error` what happened. Returns true if it was damage, and an empty store has taken its place. */
static bool handle_failure(struct store *store, int status, struct ibid_error *error)
{
    const int cause = abandon(store, status);

    if (!is_damage(cause))
        return explain(store, cause, error);
    status = start_afresh(store);
    if (status)
        return explain(store, status, error);
    ibid_fail(error, "the store was damaged (%s); it is set aside in %s, and starts again empty",
              db_strerror(cause), store->folder.damaged);
    ibid_log(IBID_WARNING, "%s", error->text);
    return true;
}

static int open_data(struct store *store)
{
    int status =
        folder_lacks_data(&store->folder) ? start_afresh(store) : folder_check_format(&store->folder);

    if (!status)
        status = database_open(&store->database, store->folder.data, false);
    if (!status && !store->checked)
        status = database_check_pages(&store->database);
    if (status)
        return status;
    store->checked = true;
    return database_trim_logs(&store->database);
}

static bool make_ready(struct store *store, struct ibid_error *error)
{
    int status = store->database.environment ? 0 : open_data(store);

    if (!status)
        return true;
    if (!handle_failure(store, status, error))
        return false;
    status = open_data(store);
    return !status || explain(store, abandon(store, status), error);
}

static void bdb_close(void *opened)
{
    struct store *store = opened;

    database_close(&store->database);
    folder_release(&store->folder);
    free(store);
}

static void *bdb_open(const void *settings, const char *folder, struct ibid_error *error)
{
    struct store *store = ibid_alloc(sizeof *store);

    store->max_size = ((const struct settings *)settings)->max_size;
    if (folder_claim(&store->folder, folder, error) && make_ready(store, error))
        return store;
    bdb_close(store);
    return NULL;
}

static bool bdb_apply(void *opened, const struct ibid_change *changes, size_t count, bool durable,
                      struct ibid_error *error)
{
    struct store *store = opened;

    if (!make_ready(store, error))
        return false;
    const int status = records_apply(&store->database, changes, count, durable, store->max_size);
    if (status && status != RECORDS_FULL) {
        handle_failure(store, status, error);
        return false;
    }
    /* A refused batch fills the log too. And a batch that is made stays made, even if its logs must stay. */
    const int trimming = database_trim_logs(&store->database);
    if (trimming && handle_failure(store, trimming, error))
        return false;
    return !status || explain(store, status, error);
}

static bool bdb_scan(void *opened, struct ibid_span from, ibid_store_visitor *visit, void *context,
                     struct ibid_error *error)
{
    struct store *store = opened;

    if (!make_ready(store, error))
        return false;
    const int status = records_scan(&store->database, from, visit, context);
    if (status)
        handle_failure(store, status, error);
    return !status;
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, max_size, SIZE), .fallback = "256MiB", .least = 1,
     .help = "The most bytes of keys and values to hold"},
    {0},
};

IBID_STORE(.name = "bdb", .summary = "Keeps records on disk, in Berkeley DB",
           .options = {.rows = options, .size = sizeof(struct settings)}, .open = bdb_open,
           .apply = bdb_apply, .scan = bdb_scan, .close = bdb_close);
