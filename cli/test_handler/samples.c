#include "cli/test_handler/samples.h"

#include "cli/test_handler/checks.h"
#include "cli/test_handler/mutation.h"

#include <ibid/file.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* A large sample gets fewer mutations, so that it takes no longer. */
enum { USUAL_MUTATIONS = 1000, FEWEST_MUTATIONS = 4, USUAL_BYTES = 64 << 20 };

/* It is in memory that the child shares, so the parent knows which body the child died on. */
struct test {
    const struct test_plan *plan;
    const struct handler *handler;
    const struct sample *sample;
    uint64_t mutation;
    unsigned broken_rules; /* one bit for each */
    bool took_a_sample;
    bool finished;
};

static void save_body(const struct test *test)
{
    const char *folder = test->plan->save_folder;
    char *path = ibid_format("%s/sample-%td-mutation-%" PRIu64, folder,
                             test->sample - test->plan->samples + 1, test->mutation);
    struct ibid_buffer body = {0};
    struct ibid_error error;

    mutation_make(ibid_buffer_span(&test->sample->body), test->plan->seed, test->mutation, &body);
    if (ibid_folder_make(folder, &error) && ibid_file_replace(path, ibid_buffer_span(&body), &error))
        printf("  the body is saved as %s\n", path);
    else
        printf("  the body is not saved: %s\n", error.text);
    ibid_buffer_free(&body);
    free(path);
}

/* Only the first body to break a rule is shown. */
static void show_violation(void *context, const struct violation *violation)
{
    struct test *test = context;

    if (test->broken_rules >> violation->rule & 1)
        return;
    test->broken_rules |= 1U << violation->rule;
    printf("%s", test->sample->file);
    if (test->mutation)
        printf(", mutation %" PRIu64, test->mutation);
    printf(": %s\n", violation->text);
    if (test->plan->save_folder)
        save_body(test);
    fflush(stdout);
}

/* SIGALRM ends the process after so long; 0 for never. */
static void set_alarm(uint64_t after)
{
    const struct timeval time = {(time_t)(after / IBID_SECOND),
                                 (suseconds_t)(after % IBID_SECOND * 1000000 / IBID_SECOND)};

    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = time}, NULL);
}

static struct check_result check_mutation(struct test *test, const struct checker *checker, uint64_t number,
                                          struct ibid_span held)
{
    struct ibid_buffer body = {0};

    test->mutation = number;
    mutation_make(ibid_buffer_span(&test->sample->body), test->plan->seed, number, &body);
    set_alarm(test->plan->timeout);
    const struct check_result result = checker_run(checker, ibid_buffer_span(&body), held);
    set_alarm(0);
    ibid_buffer_free(&body);
    return result;
}

static void check_sample(struct test *test, const struct checker *checker)
{
    const struct ibid_span body = ibid_buffer_span(&test->sample->body);
    const uint64_t usual =
        MAX(MIN(USUAL_BYTES / body.size, (size_t)USUAL_MUTATIONS), (size_t)FEWEST_MUTATIONS);
    const uint64_t mutations = test->plan->mutations ? test->plan->mutations : usual;
    const struct check_result sample = check_mutation(test, checker, 0, IBID_SPAN(""));
    uint64_t slowest = sample.time, taken = 0;

    for (uint64_t number = 1; number <= mutations; number++) {
        const struct check_result result =
            check_mutation(test, checker, number, sample.taken ? body : IBID_SPAN(""));
        taken += result.taken;
        slowest = MAX(slowest, result.time);
    }
    test->took_a_sample |= sample.taken;
    if (sample.taken)
        printf("%s: %zu records, %zu fields", test->sample->file, sample.records, sample.fields);
    else
        printf("%s: not taken", test->sample->file);
    printf("; %" PRIu64 " of %" PRIu64 " mutations taken; the slowest took %.2f ms\n", taken, mutations,
           (double)slowest / IBID_MILLISECOND);
    fflush(stdout);
}

static _Noreturn void run_child(struct test *test, const struct checker *checker)
{
    signal(SIGALRM, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
    for (size_t i = 0; i < test->plan->sample_count; i++) {
        test->sample = &test->plan->samples[i];
        check_sample(test, checker);
    }
    test->finished = true;
    _exit(EXIT_SUCCESS);
}

static struct violation explain_death(const struct test *test, int status)
{
    const struct ibid_handler *plugin = test->handler->plugin;

    if (WIFEXITED(status))
        return violation_of(plugin, RULE_RETURNS, "it exited with status %d", WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGALRM)
        return violation_of(plugin, RULE_RETURNS, "it was still running after %s",
                            quantity_spell(IBID_OPTION_DURATION, test->plan->timeout).text);
    return violation_of(plugin, RULE_RETURNS, "it crashed (%s)%s", strsignal(WTERMSIG(status)),
                        WTERMSIG(status) == SIGSEGV ? ", perhaps by reading past the end of the body" : "");
}

static bool run_in_child(struct test *test, const struct checker *checker, struct ibid_error *error)
{
    const char *name = test->handler->plugin->name;
    int status;

    fflush(stdout);
    const pid_t child = fork();
    if (child == 0)
        run_child(test, checker);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return ibid_fail(error, "cannot run the handler in a process of its own: %m");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)
        return ibid_fail(error, "cannot write the output");
    if (!test->finished) {
        const struct violation violation = explain_death(test, status);
        show_violation(test, &violation);
    }
    if (test->broken_rules)
        return ibid_fail(error, "handler %s failed%s", name,
                         test->plan->save_folder ? "" : "; --save DIR keeps the bodies that show it");
    return test->took_a_sample || ibid_fail(error, "handler %s took none of the samples", name);
}

bool samples_test(const struct test_plan *plan, const struct handler *handler, struct ibid_error *error)
{
    struct test *test = mmap(NULL, sizeof *test, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct checker checker = {.handler = handler, .see_violation = show_violation, .context = test};
    size_t largest = 0;
    bool passed = false;

    if (test == MAP_FAILED)
        return ibid_fail(error, "cannot map shared memory: %m");
    *test = (struct test){.plan = plan, .handler = handler, .sample = plan->samples};
    for (size_t i = 0; i < plan->sample_count; i++)
        largest = MAX(largest, plan->samples[i].body.size);
    if (checker_open(&checker, largest + MUTATION_GROWTH, error)) {
        passed = run_in_child(test, &checker, error);
        checker_close(&checker);
    }
    munmap(test, sizeof *test);
    return passed;
}
