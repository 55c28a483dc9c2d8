#include "history.h"

#include "outcome.h"

#include <ibid/bytes.h>
#include <ibid/crypto.h>
#include <ibid/hash.h>
#include <stdlib.h>

enum { FORMAT_WITHOUT_RANGES = 1, FORMAT = 2 };

struct neighbour {
    struct ibid_list in_history;
    char *name;
    struct ibid_list states;
    size_t count;
};

void history_init(struct history *history)
{
    ibid_list_init(&history->neighbours);
    ibid_random_fill(&history->seed, sizeof history->seed);
}

static struct neighbour *neighbour_of(struct history *history, struct ibid_span name)
{
    IBID_LIST_EACH (neighbour, &history->neighbours, struct neighbour, in_history)
        if (ibid_span_is(name, neighbour->name))
            return neighbour;
    struct neighbour *neighbour = ibid_alloc(sizeof *neighbour);
    neighbour->name = ibid_copy(name);
    ibid_list_init(&neighbour->states);
    ibid_list_append(&history->neighbours, &neighbour->in_history);
    return neighbour;
}

static struct series_state *find(const struct history *history, struct ibid_span key)
{
    IBID_TABLE_EACH (state, &history->states, ibid_hash_span(history->seed, key), struct series_state, by_key)
        if (ibid_span_equal(key, ibid_buffer_span(&state->key)))
            return state;
    return NULL;
}

static struct series_state *add(struct history *history, struct neighbour *neighbour, struct ibid_span key)
{
    struct series_state *state = ibid_alloc(sizeof *state);

    ibid_buffer_add(&state->key, key);
    state->neighbour = neighbour;
    neighbour->count++;
    ibid_list_append(&neighbour->states, &state->in_neighbour);
    ibid_table_add(&history->states, &state->by_key, ibid_hash_span(history->seed, key));
    return state;
}

static void forget_stalest(struct history *history, struct neighbour *neighbour)
{
    struct series_state *stalest = NULL;

    IBID_LIST_EACH (state, &neighbour->states, struct series_state, in_neighbour)
        if (!state->backlog && (!stalest || state->use < stalest->use))
            stalest = state;
    if (!stalest)
        return;
    neighbour->count--;
    ibid_list_remove(&stalest->in_neighbour);
    ibid_table_remove(&history->states, &stalest->by_key);
    storage_discard(&history->storage, stalest->key);
    free(stalest);
}

bool history_restore(struct history *history, struct ibid_span key, struct ibid_span value)
{
    struct ibid_reader in = {.rest = value};
    const uint64_t version = ibid_take_big(&in, 1);
    const uint64_t use = ibid_take_big(&in, 8);
    const uint64_t settled = ibid_take_big(&in, 8);
    struct ibid_reader statuses = {.rest = ibid_take(&in, sizeof(uint16_t) * REMEMBERED)};
    const size_t range_count = version == FORMAT ? (size_t)ibid_take_big(&in, 1) : 0;
    struct ibid_reader ranges = {.rest = ibid_take(&in, range_count * 2 * sizeof(uint64_t))};

    if ((version != FORMAT && version != FORMAT_WITHOUT_RANGES) || range_count > MAX_UNDELIVERED_RANGES ||
        in.overrun)
        return false;
    if (find(history, key))
        return true;
    struct series_state *state = add(history, neighbour_of(history, in.rest), key);
    state->use = use;
    state->settled = settled;
    state->saved = true;
    for (size_t i = 0; i < REMEMBERED; i++)
        state->statuses[i] = (uint16_t)ibid_take_big(&statuses, 2);
    state->undelivered_count = range_count;
    for (size_t i = 0; i < range_count; i++) {
        state->undelivered[i].first = ibid_take_big(&ranges, 8);
        state->undelivered[i].last = ibid_take_big(&ranges, 8);
    }
    if (use > history->uses)
        history->uses = use;
    return true;
}

struct series_state *history_series(struct history *history, uint64_t series, const char *from)
{
    struct ibid_buffer key = {0};

    ibid_put_big(&key, series, 8);
    struct series_state *state = find(history, ibid_buffer_span(&key));
    if (!state) {
        struct neighbour *neighbour = neighbour_of(history, ibid_span_of(from));
        if (neighbour->count >= MAX_SERIES)
            forget_stalest(history, neighbour);
        state = add(history, neighbour, ibid_buffer_span(&key));
    }
    ibid_buffer_free(&key);
    return state;
}

static void note_undelivered(struct series_state *state, struct number_range range)
{
    struct number_range *ranges = state->undelivered;
    size_t *count = &state->undelivered_count;

    if (*count && ranges[*count - 1].last + 1 == range.first) {
        ranges[*count - 1].last = range.last;
        return;
    }
    if (*count == MAX_UNDELIVERED_RANGES) {
        ranges[1].first = ranges[0].first;
        memmove(ranges, ranges + 1, --*count * sizeof *ranges);
    }
    ranges[(*count)++] = range;
}

void series_settle(struct series_state *state, uint64_t number, unsigned status)
{
    const uint64_t last_undelivered = number - status_is_delivery(status);

    if (last_undelivered > state->settled)
        note_undelivered(state, (struct number_range){state->settled + 1, last_undelivered});
    for (uint64_t back = 1; back < REMEMBERED && back < number - state->settled; back++)
        state->statuses[(number - back) % REMEMBERED] = 0;
    state->statuses[number % REMEMBERED] = (uint16_t)status;
    state->settled = number;
    state->saved = false;
}

unsigned series_status(const struct series_state *state, uint64_t number)
{
    const unsigned status = state->statuses[number % REMEMBERED];

    if (state->settled - number < REMEMBERED)
        return status ? status : 409;
    for (size_t i = 0; i < state->undelivered_count; i++)
        if (number >= state->undelivered[i].first && number <= state->undelivered[i].last)
            return 409;
    return 208;
}

void history_save(struct history *history, struct series_state *state, struct storage_job *job)
{
    state->use = ++history->uses;
    struct series_state stored = *state;
    if (stored.begun)
        series_settle(&stored, stored.begun, 502);
    ibid_buffer_add(&job->put, ibid_buffer_span(&stored.key));
    ibid_put_big(&job->value, FORMAT, 1);
    ibid_put_big(&job->value, stored.use, 8);
    ibid_put_big(&job->value, stored.settled, 8);
    for (size_t i = 0; i < REMEMBERED; i++)
        ibid_put_big(&job->value, stored.statuses[i], 2);
    ibid_put_big(&job->value, stored.undelivered_count, 1);
    for (size_t i = 0; i < stored.undelivered_count; i++) {
        ibid_put_big(&job->value, stored.undelivered[i].first, 8);
        ibid_put_big(&job->value, stored.undelivered[i].last, 8);
    }
    ibid_buffer_add(&job->value, ibid_span_of(stored.neighbour->name));
    storage_submit(&history->storage, job);
}

void history_close(struct history *history)
{
    IBID_LIST_EACH (neighbour, &history->neighbours, struct neighbour, in_history) {
        IBID_LIST_EACH (state, &neighbour->states, struct series_state, in_neighbour) {
            ibid_buffer_free(&state->key);
            free(state);
        }
        free(neighbour->name);
        free(neighbour);
    }
    ibid_table_free(&history->states);
    storage_close(&history->storage);
}
