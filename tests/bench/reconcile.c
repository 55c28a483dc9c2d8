/* Prints as JSON what a session costs (cost ITEMS MISSING SEED), or a server's time (time ITEMS). */
#include "files_rig.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_TIME UINT64_C(1700000000000)
enum { SECOND = 1000, ITEMS_A_FILE = 100, TIMED_ROUNDS = 2000, RANGES_ASKED = 16 };

static void print_cost(size_t items, size_t missing, uint64_t seed)
{
    struct set caller = {0};
    struct set server = {0};
    struct session session = {0};

    srand48((long)seed);
    for (size_t i = 0, to_drop = missing; i < items; i++) {
        const struct digest digest = numbered_digest(seed * items + i);
        set_add(&server, FIRST_TIME + i * SECOND, &digest);
        if ((size_t)lrand48() % (items - i) < to_drop)
            to_drop--;
        else
            set_add(&caller, FIRST_TIME + i * SECOND, &digest);
    }
    set_seal(&caller);
    set_seal(&server);
    session_run(&session, &caller, &server);
    if (session.lacking.size != missing * SHORT_ID_SIZE)
        errx(EXIT_FAILURE, "found %zu of %zu missing items", session.lacking.size / SHORT_ID_SIZE, missing);
    printf("{\"rounds\": %u, \"out\": %zu, \"back\": %zu}\n", session.rounds, session.asked_size,
           session.answers.size);
    session_free(&session);
    set_free(&caller);
    set_free(&server);
}

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Every other file is for its owner alone. */
static void fill(struct shelf *shelf, size_t items)
{
    for (size_t file = 0; file < items / ITEMS_A_FILE; file++) {
        struct chunk chunks[ITEMS_A_FILE - 1];
        char *path = ibid_format("%zu", file);
        for (size_t i = 0; i < IBID_COUNT_OF(chunks); i++)
            chunks[i] = (struct chunk){numbered_digest(file * ITEMS_A_FILE + i), {1}};
        shelf_add(shelf, &(struct record){.signed_at = FIRST_TIME + file * SECOND,
                                          .path = ibid_span_of(path),
                                          .readers.everyone = file % 2,
                                          .chunks = chunks,
                                          .chunk_count = IBID_COUNT_OF(chunks)});
        free(path);
    }
}

/* Fingerprints that all differ from the server's, with new bounds each time so that its items are not cached.
 */
static void write_question(const struct set *view, struct ibid_buffer *question)
{
    const size_t width = view->count / RANGES_ASKED;
    struct ranges ranges = {0};

    for (size_t i = 1; i <= RANGES_ASKED; i++) {
        const size_t end = i * width - 1 - (size_t)lrand48() % (width / 2);
        ranges_add(&ranges, &(struct range){.mode = RANGE_FINGERPRINT, .bound = set_bound_at(view, end)});
    }
    ranges_write(&ranges, question);
    ranges_free(&ranges);
}

static void print_reader_times(struct space *space, const struct account *reader, const char *prefix)
{
    const struct scope whole = {0};
    struct ibid_buffer question = {0};
    struct ibid_buffer answer = {0};
    double answering = 0;
    const double view_began = cpu_seconds();
    const struct set *view = space_lock_view(space, &whole, reader);
    const double viewing = cpu_seconds() - view_began;

    space_unlock_view(space);
    for (int round = 0; round < TIMED_ROUNDS; round++, question.size = answer.size = 0) {
        write_question(view, &question);
        const double began = cpu_seconds();
        serve_round(space_lock_view(space, &whole, reader), ibid_buffer_span(&question), &answer);
        space_unlock_view(space);
        answering += cpu_seconds() - began;
    }
    printf("\"%sview\": %f, \"%sround\": %f", prefix, viewing * 1e3, prefix, answering * 1e6 / TIMED_ROUNDS);
    ibid_buffer_free(&question);
    ibid_buffer_free(&answer);
}

static void print_times(size_t items)
{
    struct shelf shelf = shelf_new();

    fill(&shelf, items);
    printf("{");
    print_reader_times(shelf.space, &shelf.owner.account, "");
    printf(", ");
    print_reader_times(shelf.space, NULL, "half_");
    printf("}\n");
    shelf_remove(&shelf);
}

int main(int count, char **words)
{
    if (count == 5 && strcmp(words[1], "cost") == 0)
        print_cost(strtoul(words[2], NULL, 10), strtoul(words[3], NULL, 10), strtoul(words[4], NULL, 10));
    else if (count == 3 && strcmp(words[1], "time") == 0)
        print_times(strtoul(words[2], NULL, 10));
    else
        errx(EXIT_FAILURE, "usage: reconcile cost ITEMS MISSING SEED | time ITEMS");
    return EXIT_SUCCESS;
}
