#include "database.h"

#include "system.h"

#include <ibid/log.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { CACHE_BYTES = 512 * 1024, LOG_FILE_BYTES = 1024 * 1024, FILE_MODE = 0600, READ_AHEAD_PAGES = 32 };

static void on_message(const DB_ENV *environment, const char *message)
{
    (void)environment;
    ibid_log(IBID_DEBUG, "bdb: %s", message);
}

static void on_error(const DB_ENV *environment, const char *prefix, const char *message)
{
    (void)prefix;
    /* The failed call gives the cause, and a full disk would repeat this at every try. */
    on_message(environment, message);
}

static void on_event(DB_ENV *environment, uint32_t event, void *detail)
{
    struct database *database = environment->app_private;
    enum { WRONG_CHECKSUM = -1 }; /* of a log's header; <db.h> has no name for it */

    if (event != DB_EVENT_PANIC || database->panic_cause)
        return;
    const int cause = *(const int *)detail;
    database->panic_cause = cause == WRONG_CHECKSUM ? DB_VERIFY_BAD : cause;
}

/* A log file begins with a record of fixed size, whose second word is that size, or else with zeros if it was
 * never written. Berkeley DB trusts the word, and crashes if it is wrong. */
static int check_log(int directory, const char *name)
{
    static const uint32_t unwritten[7];
    uint32_t header[IBID_COUNT_OF(unwritten)] = {0};
    const int file = openat(directory, name, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return errno;
    posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM); /* for the reason in system.c */
    int status = read(file, header, sizeof header) < 0 ? errno : 0;
    close(file);
    if (header[1] != sizeof header && memcmp(header, unwritten, sizeof header) != 0)
        status = DB_VERIFY_BAD;
    return status;
}

static int check_logs(const char *path)
{
    DIR *directory = opendir(path);
    int status = 0;

    if (!directory)
        return errno;
    for (const struct dirent *entry; !status && (entry = readdir(directory));)
        if (ibid_span_starts_with(ibid_span_of(entry->d_name), "log."))
            status = check_log(dirfd(directory), entry->d_name);
    closedir(directory);
    return status;
}

/* Calls come one at a time from one process, so there is no lock table, which a large batch could exhaust. */
static int open_environment(struct database *database, const char *directory)
{
    const uint32_t flags = DB_CREATE | DB_PRIVATE | DB_RECOVER | DB_INIT_TXN | DB_INIT_LOG | DB_INIT_MPOOL;
    int status = db_env_create(&database->environment, 0);

    if (status)
        return status;
    DB_ENV *environment = database->environment;
    environment->app_private = database;
    environment->set_errcall(environment, on_error);
    environment->set_msgcall(environment, on_message);
    environment->set_event_notify(environment, on_event);
    status = environment->set_cachesize(environment, 0, CACHE_BYTES, 1);
    if (!status)
        status = environment->set_lg_max(environment, LOG_FILE_BYTES);
    return status ? status : environment->open(environment, directory, flags, FILE_MODE);
}

static int open_tree(struct database *database, bool create)
{
    const uint32_t flags = DB_AUTO_COMMIT | (create ? DB_CREATE : 0);
    int status = db_create(&database->tree, database->environment, 0);

    if (status)
        return status;
    DB *tree = database->tree;
    status = tree->set_flags(tree, DB_CHKSUM);
    if (!status)
        status = tree->set_pagesize(tree, PAGE_BYTES);
    return status ? status : tree->open(tree, NULL, TREE_FILE, NULL, DB_BTREE, flags, FILE_MODE);
}

void database_enter(const struct database *database)
{
    system_context.overlay = database->overlay;
}

int database_cause(const struct database *database, int status)
{
    if (system_context.write_error)
        return system_context.write_error;
    return status && database->panic_cause ? database->panic_cause : status;
}

int database_open(struct database *database, const char *directory, enum database_mode mode)
{
    int status = check_logs(directory);

    if (status)
        return status;
    if (mode == DATABASE_READ)
        system_context.overlay = database->overlay = overlay_new(directory);
    system_context.recovering = true;
    status = open_environment(database, directory);
    system_context.recovering = false;
    return status ? status : open_tree(database, mode == DATABASE_CREATE);
}

/* Fetching a page verifies its checksum. A page of zeros that recovery read but could not rebuild has become
 * an empty page of a hash table. */
int database_check_pages(const struct database *database)
{
    enum { TYPE_OFFSET = 25, HASH_TYPE = 13 }; /* from the file format; <db.h> has no names for them */
    DB_MPOOLFILE *file = database->tree->get_mpf(database->tree);
    db_pgno_t last = 0;
    int descriptor = -1, status = file->get_last_pgno(file, &last);

    database->tree->fd(database->tree, &descriptor);
    for (db_pgno_t number = 0; !status && number <= last; number++) {
        unsigned char *page;

        if (number % READ_AHEAD_PAGES == 0)
            posix_fadvise(descriptor, (off_t)number * PAGE_BYTES, (off_t)READ_AHEAD_PAGES * PAGE_BYTES,
                          POSIX_FADV_WILLNEED);
        status = file->get(file, &number, NULL, 0, &page);
        if (status)
            return status;
        const bool zeroed = page[TYPE_OFFSET] == HASH_TYPE;
        status = file->put(file, page, DB_PRIORITY_VERY_LOW, 0);
        if (zeroed)
            return DB_VERIFY_BAD;
    }
    return status;
}

int database_trim_logs(struct database *database)
{
    DB_ENV *environment = database->environment;
    DB_LOG_STAT *logs;
    int status = environment->log_stat(environment, &logs, 0);

    if (status)
        return status;
    const uint32_t current_log = logs->st_cur_file;
    free(logs);
    if (current_log == database->checkpoint_log)
        return 0;
    database->checkpoint_log = current_log;
    status = environment->txn_checkpoint(environment, 0, 0, 0);
    return status ? status : environment->log_archive(environment, NULL, DB_ARCH_REMOVE);
}

void database_close(struct database *database)
{
    DB_ENV *environment = database->environment;

    /* Unless told to ignore a panic, closing frees nothing. */
    if (database->panic_cause)
        environment->set_flags(environment, DB_NOPANIC | DB_NOFLUSH, 1);
    if (database->tree)
        database->tree->close(database->tree, database->panic_cause ? DB_NOSYNC : 0);
    if (environment)
        environment->close(environment, 0);
    if (database->overlay)
        system_context.overlay = NULL;
    overlay_free(database->overlay);
    *database = (struct database){0};
}
