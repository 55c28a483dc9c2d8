/* TEST(name) { ... } defines a CUnit test, in a suite named after its file. The runner supplies main, whose
 * arguments pick tests by part of their name or their file's. */
#ifndef TESTS_RUNNER_H
#define TESTS_RUNNER_H

#include <CUnit/CUnit.h>
#include <stdint.h>

#define TEST(name)                                                                                           \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void register_##name(void)                                           \
    {                                                                                                        \
        runner_add(__FILE__, #name, name);                                                                   \
    }                                                                                                        \
    static void name(void)

void runner_add(const char *file, const char *name, void (*test)(void));

/* The next of a repeatable series of numbers below `bound`. Any value seeds `state`. */
uint64_t random_below(uint64_t *state, uint64_t bound);

struct seeds {
    uint64_t first, count;
};

/* For a simulation: SIM_SEED in the environment picks one, and SIM_SEEDS how many. */
struct seeds seeds_wanted(uint64_t usual_count);

#endif
