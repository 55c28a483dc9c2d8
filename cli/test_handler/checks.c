#include "cli/test_handler/checks.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define HEAD IBID_SPAN("200\r\n\r\n")
#define TIME_FOR_ANY (20 * IBID_MILLISECOND)
#define TIME_PER_MB (250 * IBID_MILLISECOND)

/* The second run's body is followed by so many bytes. It is odd, so that the alignment differs too. */
enum { SHIFT = 3 };

/* What the handler made of a body in one run. */
struct answer {
    struct layout *layout;
    bool equal;
    uint64_t time;
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool checker_open(struct checker *checker, size_t largest, struct ibid_error *error)
{
    checker->room = roundup(HEAD.size + largest + SHIFT, page_size());
    checker->mapping = mmap(NULL, checker->room + page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return (checker->mapping != MAP_FAILED &&
            mprotect(checker->mapping, checker->room, PROT_READ | PROT_WRITE) == 0) ||
           ibid_fail(error, "cannot map memory for the bodies: %m");
}

void checker_close(struct checker *checker)
{
    munmap(checker->mapping, checker->room + page_size());
}

static uint64_t cpu_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * IBID_SECOND + (uint64_t)now.tv_nsec;
}

static void report(const struct checker *checker, struct violation violation)
{
    checker->see_violation(checker->context, &violation);
}

/* The body is put `shift` bytes before the page that cannot be read. */
static struct answer run_once(const struct checker *checker, struct ibid_span body, struct ibid_span held,
                              size_t shift)
{
    const struct handler *handler = checker->handler;
    const struct layout_observer observer = {.see_violation = checker->see_violation,
                                             .context = checker->context};
    char *copy = memcpy(checker->mapping + checker->room - shift - body.size, body.data, body.size);
    const struct ibid_span text =
        ibid_span_between(memcpy(copy - HEAD.size, HEAD.data, HEAD.size), copy + body.size);
    const struct message message = {.head.status = 200, .body = ibid_span(copy, body.size)};
    const uint64_t began = cpu_time();
    struct answer answer = {
        .layout = layout_observed(text, &message, &(struct handler_list){1, {handler}}, &observer)};

    if (held.size && handler->plugin->equal)
        answer.equal = handler->plugin->equal(handler->settings, held, message.body);
    answer.time = cpu_time() - began;
    if (!ibid_span_equal(message.body, body))
        report(checker, violation_of(handler->plugin, RULE_BODY_UNCHANGED, "it wrote to the body"));
    return answer;
}

static bool fields_equal(const struct field *a, const struct field *b)
{
    return a->offset == b->offset && a->size == b->size && a->key == b->key && a->flags == b->flags;
}

/* NULL if they agree. A layout's last field is flagged, so a difference in count shows as one in a field. */
static const char *find_difference(const struct answer *one, const struct answer *other)
{
    if (one->layout->handler != other->layout->handler)
        return "it took the body in only one of two runs";
    for (size_t i = 0; i <= one->layout->count; i++)
        if (!fields_equal(&one->layout->fields[i], &other->layout->fields[i]))
            return "its marks differed between two runs";
    return one->equal != other->equal ? "`equal` differed between two runs" : NULL;
}

struct check_result checker_run(const struct checker *checker, struct ibid_span body, struct ibid_span held)
{
    const struct ibid_handler *plugin = checker->handler->plugin;
    const struct answer first = run_once(checker, body, held, 0);
    const struct answer second = run_once(checker, body, held, SHIFT);
    const char *difference = find_difference(&first, &second);
    const struct check_result result = {.taken = first.layout->handler != NULL,
                                        .records = layout_body_records(first.layout),
                                        .fields = first.layout->count - first.layout->head_count,
                                        .time = MIN(first.time, second.time)};

    if (difference)
        report(checker, violation_of(plugin, RULE_DETERMINISM, "%s", difference));
    /* A comparison may read both bodies. */
    if (result.time > TIME_FOR_ANY + TIME_PER_MB * (body.size + (plugin->equal ? held.size : 0)) / 1000000)
        report(checker, violation_of(plugin, RULE_TIME, "%zu bytes took %.0f ms", body.size,
                                     (double)result.time / IBID_MILLISECOND));
    layout_free(first.layout);
    layout_free(second.layout);
    return result;
}
