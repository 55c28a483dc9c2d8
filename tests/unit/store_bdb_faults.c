/* The bdb store gives up data that is damaged, and no other. */
#include "store_fixture.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, NOBODY = 65534 };

static const char format_file[] = "data/format";
static const char records_file[] = "data/records.db";
static const char log_file[] = "data/log.0000000001";
static const char *const files[] = {format_file, records_file, log_file};

/* Enough for several leaves, and for values that take several pages. */
static const struct edition original = {1, 12, 5 * KIB}, revised = {2, 12, 5 * KIB};

/* Berkeley DB leaks a little whenever it fails to open. These tests are a program apart so that the others
 * need no such excuse. */
const char *leak_suppressions(void) __asm__("__lsan_default_suppressions");
const char *leak_suppressions(void)
{
    return "leak:libdb";
}

static void leave_closed_store(void)
{
    store_begin(ROOMY);
    CU_ASSERT(store_write(original));
    store_close();
}

static struct stat details_of(const char *path)
{
    struct stat details = {0};

    CU_ASSERT(stat(path, &details) == 0);
    return details;
}

static bool was_set_aside(void)
{
    return access("damaged", F_OK) == 0;
}

static void overwrite(const char *path, off_t offset, struct ibid_span bytes)
{
    const int file = open(path, O_WRONLY);

    CU_ASSERT(pwrite(file, bytes.data, bytes.size, offset) == (ssize_t)bytes.size);
    close(file);
}

/* Opens and ends the store, and returns whether it found damage. Either way it must tell no lie, and work. */
static bool notices_damage(void)
{
    CU_ASSERT_FATAL(store_open(ROOMY));
    CU_ASSERT(was_set_aside() ? STORE_HOLDS("") : store_holds(original));
    /* Damage to a log may show only now, at the first write. */
    CU_ASSERT(store_write(revised) || (store_said("damaged") && store_write(revised)));
    CU_ASSERT(store_holds(revised));
    const bool found = was_set_aside();
    store_end();
    return found;
}

TEST(each_file_may_be_cut_short_or_lost)
{
    for (size_t i = 0; i < IBID_COUNT_OF(files); i++) {
        for (off_t size = 0; size < 8 * PAGE; size = 4 * size + 1) {
            leave_closed_store();
            CU_ASSERT(truncate(files[i], size) == 0);
            CU_ASSERT(notices_damage() || files[i] != records_file);
        }
        leave_closed_store();
        CU_ASSERT(unlink(files[i]) == 0);
        CU_ASSERT(notices_damage());
    }
}

TEST(each_file_may_be_scribbled_on)
{
    for (size_t i = 0; i < IBID_COUNT_OF(files); i++)
        for (off_t offset = 0; offset < 8 * PAGE; offset = 3 * offset + 4) {
            leave_closed_store();
            overwrite(files[i], offset, IBID_SPAN("scribble"));
            /* Not every byte of a file is in use, but its header is. */
            CU_ASSERT(notices_damage() || offset > 0);
        }
}

static void garble(off_t page)
{
    overwrite(records_file, page * PAGE, IBID_SPAN("garbled"));
}

static void zero(off_t page)
{
    static const char zeros[PAGE];

    overwrite(records_file, page * PAGE, ibid_span(zeros, PAGE));
}

static void cut_off(off_t page)
{
    CU_ASSERT(truncate(records_file, page * PAGE) == 0);
}

static void (*const harms[])(off_t page) = {garble, zero, cut_off};

TEST(any_page_may_be_harmed)
{
    for (size_t harm = 0; harm < IBID_COUNT_OF(harms); harm++)
        for (int checkpointed = 0; checkpointed < 2; checkpointed++)
            for (off_t page = 0, pages = 1; page < pages; page++) {
                leave_closed_store();
                CU_ASSERT(!checkpointed || store_open(ROOMY));
                store_close();
                pages = details_of(records_file).st_size / PAGE;
                harms[harm](page);
                /* Until a checkpoint, recovery may rebuild the page from the log. */
                CU_ASSERT(notices_damage() || !checkpointed);
            }
}

TEST(damage_to_an_open_store_fails_one_call)
{
    const struct edition beyond_the_cache = {1, 1, 4 * MIB};
    bool (*const calls[])(struct edition) = {store_holds, store_write};

    for (size_t harm = 0; harm < IBID_COUNT_OF(harms); harm++)
        for (size_t call = 0; call < IBID_COUNT_OF(calls); call++) {
            store_begin(ROOMY);
            CU_ASSERT(store_write(beyond_the_cache));
            harms[harm](500);
            CU_ASSERT(!calls[call](beyond_the_cache) && store_said("damaged") && was_set_aside());
            CU_ASSERT(STORE_HOLDS("") && store_write(revised) && store_holds(revised));
            store_end();
        }
}

TEST(only_the_latest_damaged_copy_is_kept)
{
    glob_t entries;

    leave_closed_store();
    for (off_t size = 100; size < 103; size++) {
        CU_ASSERT(truncate(records_file, size) == 0);
        CU_ASSERT(store_open(ROOMY));
        store_close();
        CU_ASSERT_EQUAL(details_of("damaged/records.db").st_size, size);
    }
    CU_ASSERT_FATAL(glob("*", 0, NULL, &entries) == 0);
    CU_ASSERT_EQUAL(entries.gl_pathc, 2); /* damaged and data */
    globfree(&entries);
    store_end();
}

static void end_with_nothing_lost(void)
{
    CU_ASSERT_FATAL(store_open(ROOMY));
    CU_ASSERT(store_holds(original));
    CU_ASSERT_FALSE(was_set_aside());
    store_end();
}

TEST(a_later_format_is_refused_and_left_untouched)
{
    static const struct timespec long_ago[2];

    leave_closed_store();
    overwrite(format_file, 0, IBID_SPAN("2"));
    for (size_t i = 0; i < IBID_COUNT_OF(files); i++)
        CU_ASSERT(utimensat(AT_FDCWD, files[i], long_ago, 0) == 0);
    CU_ASSERT(!store_open(ROOMY) && store_said("later version"));
    for (size_t i = 0; i < IBID_COUNT_OF(files); i++)
        CU_ASSERT_EQUAL(details_of(files[i]).st_mtime, 0);
    overwrite(format_file, 0, IBID_SPAN("1"));
    end_with_nothing_lost();
}

TEST(a_refused_permission_is_not_damage)
{
    const uid_t user = geteuid();

    CU_ASSERT_FATAL(seteuid(user ? user : NOBODY) == 0); /* root is never refused */
    for (size_t i = 0; i < IBID_COUNT_OF(files); i++) {
        leave_closed_store();
        CU_ASSERT(chmod(files[i], 0) == 0);
        CU_ASSERT_FATAL(store_open(ROOMY));
        CU_ASSERT(!store_holds(original) && store_said("Permission denied"));
        store_close();
        CU_ASSERT(chmod(files[i], 0600) == 0);
        end_with_nothing_lost();
    }
    CU_ASSERT(seteuid(user) == 0);
}

/* A limit on the size of files makes writes fail, as a full disk does. */
TEST(a_full_disk_is_not_damage)
{
    const struct edition too_large = {3, 400, 10 * KIB};
    struct rlimit usual;

    signal(SIGXFSZ, SIG_IGN);
    CU_ASSERT_FATAL(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    for (rlim_t room = KIB; room <= MIB; room *= 4) {
        store_begin(ROOMY);
        CU_ASSERT(store_write(original));
        CU_ASSERT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}) == 0);
        for (int attempt = 0; attempt < 2; attempt++)
            CU_ASSERT(!store_write(too_large) && store_said("cannot use the store"));
        CU_ASSERT(setrlimit(RLIMIT_FSIZE, &usual) == 0);
        CU_ASSERT(store_holds(original) && store_write(original));
        store_close();
        end_with_nothing_lost();
    }
}

/* The writer's last pages are only in its logs, so reading them takes a recovery. */
static void leave_killed_store(struct edition edition)
{
    int status;

    store_begin(ROOMY);
    store_close();
    const pid_t writer = fork();
    if (writer == 0)
        _exit(store_open(ROOMY) && store_write(original) && store_write(edition) ? 0 : 1);
    CU_ASSERT(waitpid(writer, &status, 0) == writer && status == 0);
}

TEST(a_store_is_recovered_and_read_on_a_disk_that_takes_no_writes)
{
    struct rlimit usual;

    signal(SIGXFSZ, SIG_IGN);
    CU_ASSERT_FATAL(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    for (size_t count = 12; count < 1000; count *= 3) {
        const struct edition last = {3, count, 10 * KIB};
        leave_killed_store(last);
        CU_ASSERT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max}) == 0);
        const bool was_read = store_open(ROOMY) && store_holds(last) && !APPLY(PUT("a", "1")) &&
                              store_said("File too large") && store_holds(last);
        CU_ASSERT(setrlimit(RLIMIT_FSIZE, &usual) == 0);
        CU_ASSERT(was_read && store_holds(last) && APPLY(PUT("a", "1")) && !was_set_aside());
        store_end();
    }
}

/* The B-tree reaches the limit while the logs can still grow, so undoing the batch cannot write pages either.
 */
TEST(a_disk_may_fill_in_the_middle_of_a_batch)
{
    const struct edition held = {1, 300, 10 * KIB}, larger = {2, 900, 10 * KIB};
    struct rlimit usual;

    signal(SIGXFSZ, SIG_IGN);
    CU_ASSERT_FATAL(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    for (rlim_t room = 2 * MIB; room < 5 * MIB; room += 700 * KIB) {
        store_begin(ROOMY);
        CU_ASSERT(store_write(held));
        CU_ASSERT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}) == 0);
        const bool was_refused = !store_write(larger) && store_said("File too large") && store_holds(held);
        CU_ASSERT(setrlimit(RLIMIT_FSIZE, &usual) == 0);
        CU_ASSERT(was_refused && store_write(larger) && store_holds(larger) && !was_set_aside());
        store_end();
    }
}

TEST(the_files_of_an_open_store_may_vanish)
{
    const struct edition several_logs = {2, 900, 10 * KIB};

    store_begin(ROOMY);
    CU_ASSERT(store_write(original) && rename("data", "gone") == 0);
    CU_ASSERT(!store_write(several_logs) && store_said("damaged"));
    CU_ASSERT(store_write(revised) && store_holds(revised));
    store_end();
}
