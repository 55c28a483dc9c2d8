/* A handler that breaks the rule that its option names, on any body that begins with '['. */
#include <ibid/handler.h>

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FAULTS "none|outside|overlap|many|key|wide|flags|fickle|fickle_equal|writes|slow|overread|exits|hangs"
enum {
    NONE,
    OUTSIDE,
    OVERLAP,
    MANY,
    KEY,
    WIDE,
    FLAGS,
    FICKLE,
    FICKLE_EQUAL,
    WRITES,
    SLOW,
    OVERREAD,
    EXITS,
    HANGS
};

struct settings {
    unsigned fault;
};

static _Atomic unsigned splits, comparisons;

static void spin(clock_t ticks)
{
    for (const clock_t began = clock(); clock() - began < ticks;)
        continue;
}

static bool split(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    const struct ibid_span first = ibid_span(body.data, 1), rest = ibid_span_after(body, 1);
    const char *at = body.data;

    if (*at != '[')
        return false;
    ibid_field(out, first);
    switch (((const struct settings *)settings)->fault) {
    case OUTSIDE:
        ibid_field(out, ibid_span(rest.data, body.size));
        break;
    case OVERLAP:
        ibid_field(out, body);
        break;
    case MANY:
        for (int i = 0; i < 1 << 20; i++)
            ibid_field(out, ibid_span(rest.data, 0));
        break;
    case KEY:
        ibid_key(out, IBID_SPAN("elsewhere"));
        break;
    case WIDE:
        ibid_integer_field(out, rest, 0);
        break;
    case FLAGS:
        ibid_integer_field(out, ibid_span(rest.data, rest.size > 0), 4);
        break;
    case FICKLE:
        ibid_field(out, ibid_span(rest.data, rest.size ? splits++ % 2 : 0));
        break;
    case WRITES:
        *(char *)at = '{';
        break;
    case SLOW: /* but only on a large body */
        spin(body.size > 10000 ? CLOCKS_PER_SEC / 10 : 0);
        break;
    case OVERREAD: /* but only on a body that is not closed */
        while (*at != ']')
            at++;
        ibid_field(out, ibid_span(at, 1));
        break;
    case EXITS:
        _exit(EXIT_SUCCESS);
    case HANGS:
        pause();
        break;
    default:
        break;
    }
    return true;
}

static bool equal(const void *settings, struct ibid_span held, struct ibid_span fresh)
{
    (void)held;
    (void)fresh;
    return ((const struct settings *)settings)->fault == FICKLE_EQUAL && comparisons++ % 2;
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, fault, CHOICE), .choices = FAULTS, .fallback = "none",
     .help = "What it does wrong"},
    {0},
};

IBID_HANDLER(.name = "faulty", .summary = "Breaks a rule", .split = split, .equal = equal,
             .options = {.rows = options, .size = sizeof(struct settings)});
