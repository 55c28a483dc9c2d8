#include "waves.h"

#include "link/session/session.h"

#include <inttypes.h>
#include <stdlib.h>

/* How a notification is answered. */
enum { WILL_RECONCILE = 202, DROPPED = 204 };

bool peer_meshes(const struct peer *peer)
{
    return peer->network->config->mesh.entry && peer->session && peer->session->meshes;
}

/* Returns whether it is new. */
static bool remember(struct waves *waves, uint64_t id)
{
    for (size_t i = 0; i < waves->seen_count && i < REMEMBERED_WAVES; i++)
        if (waves->seen[i] == id)
            return false;
    waves->seen[waves->seen_count++ % REMEMBERED_WAVES] = id;
    return true;
}

static void debounce(struct waves *waves)
{
    if (waves->gathering.id && !waves->reconciling.id && !ibid_timer_running(&waves->debounce))
        ibid_timer_start(&waves->debounce, waves->network->config->mesh.debounce);
}

/* The first of a burst stands for them all. */
static void gather(struct waves *waves, uint64_t id)
{
    if (!waves->gathering.id)
        waves->gathering.id = id;
    debounce(waves);
}

void waves_start(struct waves *waves)
{
    while (!waves->gathering.id) {
        uint64_t id;
        ibid_random_fill(&id, sizeof id);
        if (remember(waves, id))
            gather(waves, id);
    }
}

static void reconcile(void *context)
{
    struct waves *waves = context;

    waves->reconciling = waves->gathering;
    waves->gathering = (struct wave){0};
    waves->kind->reconcile(waves, waves->reconciling.heard);
}

static bool came_from(const struct wave *wave, const struct peer *peer)
{
    return ibid_words_contain(ibid_buffer_span(&wave->senders), ibid_span_of(peer->name));
}

static void note_sender(struct wave *wave, uint64_t id, const struct peer *peer)
{
    if (wave->id == id && !came_from(wave, peer))
        ibid_words_add(&wave->senders, ibid_span_of(peer->name));
}

static unsigned receive(struct desk *desk, struct peer *peer, struct ibid_span query,
                        struct ibid_buffer *body)
{
    struct waves *waves = IBID_OWNER(desk, struct waves, desk);
    uint64_t id;

    (void)body;
    if (!peer_meshes(peer) || !ibid_span_to_number(query, &id) || id == 0)
        return 400;
    if (remember(waves, id)) {
        gather(waves, id);
        waves->gathering.heard = true;
    }
    note_sender(&waves->gathering, id, peer);
    note_sender(&waves->reconciling, id, peer);
    return waves->gathering.heard ? WILL_RECONCILE : DROPPED;
}

/* A neighbour that was done with the wave before this node was has missed what it changed here, and only
 * another wave can say so. */
static void on_notified(void *context, struct peer *peer, unsigned status, struct ibid_span body)
{
    struct waves *waves = context;

    (void)body;
    if (status != WILL_RECONCILE && status < 400 && peer_meshes(peer) && waves->kind->is_behind(waves, peer))
        waves_start(waves);
}

void waves_pass_on(struct waves *waves)
{
    struct wave wave = waves->reconciling;
    char *target = ibid_format("%s?%" PRIu64, waves->kind->path, wave.id);

    waves->reconciling = (struct wave){0};
    IBID_LIST_EACH (peer, &waves->network->peers, struct peer, in_network) {
        if (!peer_meshes(peer) || !waves->kind->is_behind(waves, peer))
            continue;
        if (came_from(&wave, peer))
            waves_start(waves);
        else
            desk_ask(peer, "POST", target, on_notified, waves);
    }
    debounce(waves);
    ibid_buffer_free(&wave.senders);
    free(target);
}

void waves_init(struct waves *waves, const struct wave_kind *kind, struct network *network,
                struct ibid_list *desks)
{
    *waves =
        (struct waves){.kind = kind, .network = network, .desk = {.path = kind->path, .answer = receive}};
    ibid_timer_init(&waves->debounce, network->loop, reconcile, waves);
    ibid_list_append(desks, &waves->desk.in_router);
}

void waves_destroy(struct waves *waves)
{
    ibid_list_remove(&waves->desk.in_router);
    ibid_timer_stop(&waves->debounce);
    ibid_buffer_free(&waves->gathering.senders);
    ibid_buffer_free(&waves->reconciling.senders);
}
