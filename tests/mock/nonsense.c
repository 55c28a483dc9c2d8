/* A handler that marks at random: mostly inside the body, and now and then anywhere at all. */
#include <ibid/handler.h>

#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

struct settings {
    uint64_t seed;
    bool fickle;
};

static uint64_t draw(uint64_t *state, uint64_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*state >> 33) % bound;
}

static struct ibid_span wild_span(uint64_t *state, struct ibid_span body)
{
    const struct ibid_span spans[] = {
        {NULL, 0},
        {NULL, 8},
        {body.data - 1, 2},
        {body.data, body.size + 1},
        {body.data, SIZE_MAX},
        {body.data + body.size, 1 << 30},
        {"elsewhere", 9},
        body,
    };

    return spans[draw(state, IBID_COUNT_OF(spans))];
}

static struct ibid_span next_span(uint64_t *state, struct ibid_span *rest)
{
    *rest = ibid_span_after(*rest, draw(state, 12) % (rest->size + 1));
    const struct ibid_span span = ibid_span(rest->data, draw(state, 12) % (rest->size + 1));

    *rest = ibid_span_after(*rest, span.size);
    return span;
}

static bool split(const void *chosen, struct ibid_span body, struct ibid_splitter *out)
{
    static _Atomic uint64_t calls;
    const struct settings *settings = chosen;
    uint64_t state = settings->seed + body.size + (settings->fickle ? (uint64_t)getpid() + calls++ : 0);
    struct ibid_span rest = body;

    for (uint64_t marks = draw(&state, 100); marks--;) {
        const struct ibid_span span = draw(&state, 100) ? next_span(&state, &rest) : wild_span(&state, body);
        switch (draw(&state, 4)) {
        case 0:
            ibid_record(out);
            break;
        case 1:
            ibid_key(out, span);
            break;
        case 2:
            ibid_integer_field(out, span, (unsigned)draw(&state, UINT32_MAX));
            break;
        default:
            ibid_field(out, span);
        }
    }
    return draw(&state, 10) != 0;
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, seed, NUMBER), .fallback = "0", .help = "Chooses the marks"},
    {IBID_OPTION(struct settings, fickle, BOOL), .fallback = "false",
     .help = "Marks the same bytes differently each time"},
    {0},
};

IBID_HANDLER(.name = "nonsense", .summary = "Marks at random", .split = split,
             .options = {.rows = options, .size = sizeof(struct settings)});
