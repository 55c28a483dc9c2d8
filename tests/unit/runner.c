#include "runner.h"

#include <CUnit/Basic.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TESTS = 1024 };

static struct test {
    const char *file;
    const char *name;
    void (*run)(void);
} tests[MAX_TESTS];
static size_t test_count;

void runner_add(const char *file, const char *name, void (*test)(void))
{
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count++] = (struct test){basename(file), name, test};
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);

    for (int round = 0; round < 2; round++)
        mixed = (mixed ^ (mixed >> 31)) * UINT64_C(0xd6e8feb86659fd93);
    return (mixed ^ (mixed >> 32)) % bound;
}

static bool is_picked(const struct test *test, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strstr(test->name, argv[i]) || strstr(test->file, argv[i]))
            return true;
    return argc == 1;
}

static uint64_t number_from(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    char *end = NULL;
    const uint64_t number = text ? strtoull(text, &end, 10) : fallback;

    if (text && (end == text || *end))
        errx(EXIT_FAILURE, "%s must be a whole number, not \"%s\"", variable, text);
    return number;
}

struct seeds seeds_wanted(uint64_t usual_count)
{
    return (struct seeds){number_from("SIM_SEED", 0),
                          number_from("SIM_SEEDS", getenv("SIM_SEED") ? 1 : usual_count)};
}

int main(int argc, char **argv)
{
    CU_pSuite suite = NULL;

    setvbuf(stdout, NULL, _IOLBF, 0);
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    for (size_t i = 0; i < test_count; i++) {
        if (!is_picked(&tests[i], argc, argv))
            continue;
        if (!suite || strcmp(suite->pName, tests[i].file) != 0)
            suite = CU_add_suite(tests[i].file, NULL, NULL);
        CU_add_test(suite, tests[i].name, tests[i].run);
    }
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    const bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
