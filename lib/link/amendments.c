#include "link/amendments.h"

#include "link/dialling.h"
#include "link/session/session.h"

#include <inttypes.h>
#include <stdlib.h>

#define OFFER_PATH "/offer"

/* Any failure but a lost link, whose next handshake says it all afresh, is made good at the next review. */
static void on_answered(void *context, struct peer *peer, unsigned status, struct ibid_span body)
{
    (void)context;
    (void)body;
    if (!status && peer->session)
        peer->session->connection->offered = 0;
}

static void amend(struct peer_watcher *watcher, struct peer *peer)
{
    struct session *session = peer->session;
    struct ibid_buffer target = {0};

    (void)watcher;
    if (!session || session->connection->closed)
        return;
    ibid_buffer_printf(&target, OFFER_PATH "?%" PRIu64 ";", session->amendments_sent + 1);
    const uint64_t offered = handshake_spell_terms(session->connection->link, &target);
    if (offered != session->connection->offered) {
        session->connection->offered = offered;
        session->amendments_sent++;
        ibid_buffer_add_byte(&target, '\0');
        desk_ask(peer, "POST", target.data, on_answered, NULL);
    }
    ibid_buffer_free(&target);
}

static bool take_number(struct ibid_span *query, uint64_t most, uint64_t *number)
{
    struct ibid_span digits;

    return ibid_span_cut(query, ';', &digits) && ibid_span_to_number(digits, number) && *number <= most;
}

/* They are numbered because one request can overtake another. */
static unsigned hear(struct desk *desk, struct peer *peer, struct ibid_span query, struct ibid_buffer *body)
{
    struct session *session = peer->session;
    uint64_t number, rank, mode, unused;

    (void)desk;
    (void)body;
    if (!take_number(&query, UINT64_MAX, &number) || !take_number(&query, UINT8_MAX, &rank) ||
        !take_number(&query, MODE_FAST, &mode) || !take_number(&query, true, &unused))
        return 400;
    if (number > session->amendments_heard) {
        session->amendments_heard = number;
        if (rank != session->connection->handshake.offer.rank)
            links_reconsider(peer);
        session->connection->handshake.offer.rank = (unsigned)rank;
        session->their_mode = (unsigned)mode;
        free(session->their_handlers);
        session->their_handlers = ibid_copy(query);
        ibid_task_post(&peer->review);
    }
    return 204;
}

void amendments_init(struct amendments *amendments, struct network *network, struct ibid_list *desks)
{
    *amendments = (struct amendments){.watcher.changed = amend, .desk = {.path = OFFER_PATH, .answer = hear}};
    ibid_list_append(&network->watchers, &amendments->watcher.in_network);
    ibid_list_append(desks, &amendments->desk.in_router);
}
