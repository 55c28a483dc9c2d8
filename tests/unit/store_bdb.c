/* What the bdb store adds to the contract: it lasts, it has one owner, and its files stay small. */
#include "store_fixture.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(records_and_their_total_survive_a_restart)
{
    store_begin(10);
    CU_ASSERT(APPLY(PUT("a", "1234"), PUT("b", "1234")));
    store_close();
    CU_ASSERT_FATAL(store_open(10));
    CU_ASSERT(STORE_HOLDS("a=1234 b=1234 "));
    CU_ASSERT_FALSE(APPLY(PUT("c", "")));
    store_end();
}

TEST(a_store_over_a_lowered_bound_can_shrink)
{
    store_begin(100);
    CU_ASSERT(APPLY(PUT("a", "1234"), PUT("b", "1234"), PUT("c", "1234")));
    store_close();
    CU_ASSERT_FATAL(store_open(4));
    CU_ASSERT(APPLY(REMOVE("a")));
    CU_ASSERT(APPLY(PUT("b", "12")));
    CU_ASSERT_FALSE(APPLY(PUT("b", "123")));
    CU_ASSERT(STORE_HOLDS("b=12 c=1234 "));
    store_end();
}

TEST(a_second_process_is_refused)
{
    int status;

    store_begin(ROOMY);
    const pid_t child = fork();
    if (child == 0)
        _exit(!store_open(ROOMY) && store_said("in use by another process") ? EXIT_SUCCESS : EXIT_FAILURE);
    CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
    CU_ASSERT(APPLY(PUT("a", "1")));
    store_end();
}

/* Larger than the cache, so that pages of an unfinished batch reach the file. */
static struct edition spilling(uint64_t number)
{
    return (struct edition){number, 200, 6 * KIB};
}

static _Noreturn void write_until_killed(uint64_t number, int acknowledgements)
{
    if (store_open(ROOMY))
        while (store_write(spilling(number)) && write(acknowledgements, &number, sizeof number) > 0)
            number++;
    _exit(EXIT_FAILURE);
}

/* Returns the last edition that the writer acknowledged. */
static uint64_t kill_a_writer(uint64_t first, useconds_t head_start)
{
    int ends[2], status;
    uint64_t acknowledged = 0;

    CU_ASSERT_FATAL(pipe(ends) == 0);
    const pid_t writer = fork();
    if (writer == 0)
        write_until_killed(first, ends[1]);
    CU_ASSERT_FATAL(writer > 0);
    close(ends[1]);
    CU_ASSERT(read(ends[0], &acknowledged, sizeof acknowledged) > 0);
    usleep(head_start); /* waits for nothing: it varies where the signal lands */
    kill(writer, SIGKILL);
    CU_ASSERT(waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));
    while (read(ends[0], &acknowledged, sizeof acknowledged) > 0)
        continue;
    close(ends[0]);
    return acknowledged;
}

TEST(a_killed_writer_leaves_every_acknowledged_batch_whole)
{
    uint64_t seed = 1, last = 0;

    store_begin(ROOMY);
    for (int round = 0; round < 12; round++) {
        store_close();
        last = kill_a_writer(last + 2, (useconds_t)random_below(&seed, 40000));
        CU_ASSERT_FATAL(store_open(ROOMY));
        CU_ASSERT(store_holds(spilling(last)) || store_holds(spilling(last + 1)));
    }
    store_end();
}

static size_t bytes_on_disk(void)
{
    glob_t files;
    struct stat details;
    size_t bytes = 0;

    CU_ASSERT_FATAL(glob("data/*", 0, NULL, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        bytes += stat(files.gl_pathv[i], &details) == 0 ? (size_t)details.st_size : 0;
    globfree(&files);
    return bytes;
}

TEST(the_disk_stays_flat_under_overwrites_and_refusals)
{
    store_begin(200 * KIB);
    for (uint64_t number = 0; number < 400; number++) {
        const bool fits = number < 300;
        CU_ASSERT_EQUAL(store_write((struct edition){number, 5, fits ? 20 * KIB : 200 * KIB}), fits);
        CU_ASSERT(bytes_on_disk() < 4 * MIB);
    }
    store_end();
}

TEST(a_store_that_is_nearly_emptied_gives_its_space_back)
{
    static const char large[3 * MIB];

    store_begin(ROOMY);
    CU_ASSERT(APPLY(PUT("a", "1"), {.key = IBID_SPAN("b"), .value = ibid_span(large, sizeof large)},
                    PUT("c", "3")));
    CU_ASSERT(bytes_on_disk() > sizeof large);
    CU_ASSERT(APPLY(REMOVE("b")));
    CU_ASSERT(bytes_on_disk() < MIB + 64 * KIB);
    store_close();
    CU_ASSERT_FATAL(store_open(4));
    CU_ASSERT(STORE_HOLDS("a=1 c=3 ") && !APPLY(PUT("d", "")));
    store_end();
}

TEST(opening_a_store_takes_next_to_no_space)
{
    struct stat log;

    store_begin(ROOMY);
    CU_ASSERT(APPLY(PUT("a", "1")));
    store_close();
    CU_ASSERT_FATAL(store_open(ROOMY));
    CU_ASSERT(stat("data/log.0000000001", &log) == 0 && (size_t)log.st_blocks * S_BLKSIZE < 64 * KIB);
    store_end();
}
