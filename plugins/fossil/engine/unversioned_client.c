/* The client sends the hash of its catalog. If the server's differs, that comes back whole; the client draws
 * up a transfer for each file that differs, and runs as many in a round as the budgets allow. */
#include "engine/unversioned.h"

#include "format/limits.h"

#include <stdlib.h>

enum transfer { TRANSFER_ASK, TRANSFER_ASKED, TRANSFER_GIVE, TRANSFER_GIVE_TIME, TRANSFER_GIVEN };

struct syncing {
    bool has_sent_hash;
    bool has_transfers; /* in the table temp.uv_transfer */
    bool may_give;
};

static bool takes(const struct session *session)
{
    return session->options->clones || session->options->pulls;
}

static bool gives(const struct session *session)
{
    return session->options->pushes;
}

/* A file is given once, however often the server asks. */
static void set_transfer(struct session *session, struct ibid_span name, enum transfer transfer, int64_t size)
{
    db_run(&session->repo->db,
           "INSERT INTO temp.uv_transfer VALUES(?1, ?2, ?3) ON CONFLICT DO UPDATE SET kind = ?2, size = ?3 "
           "WHERE kind <> ?4",
           name, transfer, size, TRANSFER_GIVEN);
}

static void drop_transfer(struct session *session, struct ibid_span name)
{
    db_run(&session->repo->db, "DELETE FROM temp.uv_transfer WHERE name = ?1 AND kind <> ?2", name,
           TRANSFER_GIVEN);
}

/* The caller frees the name. NULL if there is no such transfer. */
static char *next_transfer(struct session *session, enum transfer transfer)
{
    return db_string(&session->repo->db, "SELECT name FROM temp.uv_transfer WHERE kind = ?1 LIMIT 1",
                     transfer);
}

/* Every file here is to be given, until the server's catalog shows otherwise. */
static void begin_transfers(struct session *session)
{
    db_script(&session->repo->db,
              "CREATE TEMP TABLE uv_transfer(name TEXT PRIMARY KEY, kind INTEGER, size INTEGER);"
              "CREATE INDEX temp.uv_transfer_kind ON uv_transfer(kind)");
    if (!gives(session))
        return;
    for (struct query names = unversioned_names(session->repo); query_next(&names);) {
        const struct edition edition = unversioned_find(session->repo, query_bytes(&names, 0));
        if (!edition_is_tombstone(&edition))
            set_transfer(session, query_bytes(&names, 0), TRANSFER_GIVE, 0);
    }
}

static bool control(struct session *session, void *state, const struct card *card)
{
    struct syncing *syncing = state;
    const bool may_give = card_is_pragma(card, "uv-push-ok");

    if (syncing->has_sent_hash && !syncing->has_transfers &&
        (may_give || card_is_pragma(card, "uv-pull-only"))) {
        begin_transfers(session);
        syncing->has_transfers = true;
        syncing->may_give = may_give;
    }
    return true;
}

static void consider(struct session *session, const struct offer *offer)
{
    drop_transfer(session, offer->name);
    if (offer->standing > STANDING_SAME && gives(session))
        set_transfer(session, offer->name,
                     offer->standing == STANDING_LATER ? TRANSFER_GIVE_TIME : TRANSFER_GIVE, 0);
    if (!takes(session))
        return;
    if (!offer_needs_content(offer))
        session->has_progressed |= offer_accept(session, offer);
    else if (offer->edition.size <= MAX_CONTENT_SIZE)
        set_transfer(session, offer->name, TRANSFER_ASK, offer->edition.size);
    else
        ibid_fail(&session->shortfall, "unversioned file %.*s is over the limit of %d MiB",
                  IBID_SPAN_ARGS(offer->name), MAX_CONTENT_SIZE >> 20);
}

static bool take(struct session *session, void *state, const struct card *card)
{
    const struct syncing *syncing = state;
    struct offer offer;

    if (!syncing->has_transfers)
        return true;
    if (card->kind == CARD_UVGIMME && gives(session))
        set_transfer(session, card->words[0], TRANSFER_GIVE, 0);
    if (card->kind != CARD_UVIGOT && card->kind != CARD_UVFILE)
        return true;
    if (!check_name(card->words[0], &session->shortfall))
        return true;
    if (!offer_read(session, card, &offer))
        return false;
    consider(session, &offer);
    return true;
}

/* Asks for no more than a reply can hold, since the server would announce the rest again in every round. */
static void ask(struct session *session)
{
    struct db *db = &session->repo->db;
    char *name = next_transfer(session, TRANSFER_ASKED);

    if (name)
        ibid_fail(&session->shortfall, "the server did not send unversioned file %s", name);
    free(name);
    db_run(db, "DELETE FROM temp.uv_transfer WHERE kind = ?1", TRANSFER_ASKED);
    for (int64_t expected = 0; expected < USUAL_REPLY_BUDGET && !session_is_full(session) &&
                               (name = next_transfer(session, TRANSFER_ASK));
         free(name)) {
        ibid_buffer_printf(session->out, "uvgimme %s\n", name);
        expected += db_integer(db, "UPDATE temp.uv_transfer SET kind = ?2 WHERE name = ?1 RETURNING size",
                               name, TRANSFER_ASKED);
    }
}

static void give(struct session *session, const struct syncing *syncing, enum transfer transfer)
{
    for (char *name; !session_is_full(session) && (name = next_transfer(session, transfer)); free(name)) {
        if (!syncing->may_give)
            ibid_fail(&session->shortfall, "not authorized to write unversioned files, such as %s", name);
        else if (put_uvfile(session, ibid_span_of(name), transfer == TRANSFER_GIVE, &session->shortfall))
            session->has_progressed = true;
        db_run(
            &session->repo->db,
            "UPDATE temp.uv_transfer SET kind = ?2 WHERE rowid = (SELECT rowid FROM temp.uv_transfer WHERE "
            "kind = ?1 LIMIT 1)",
            transfer, TRANSFER_GIVEN);
    }
}

static bool write_cards(struct session *session, void *state)
{
    struct syncing *syncing = state;

    if (session->options->with_unversioned && !syncing->has_sent_hash) {
        /* A server is silent both if the catalogs match and if it refuses. A clone's is sure not to match. */
        const struct hash hash =
            session->options->clones ? random_hash() : unversioned_catalog_hash(session->repo);
        ibid_buffer_printf(session->out, "pragma uv-hash %s\n", hash.hex);
        syncing->has_sent_hash = true;
    }
    if (syncing->has_transfers) {
        ask(session);
        give(session, syncing, TRANSFER_GIVE_TIME);
        give(session, syncing, TRANSFER_GIVE);
    }
    return true;
}

static void finish(struct session *session, void *state)
{
    const struct syncing *syncing = state;

    if (session->options->clones && syncing->has_sent_hash && !syncing->has_transfers)
        ibid_buffer_printf(&session->notes, "the server does not let this user read unversioned files\n");
}

const struct subprotocol unversioned_client = {.state_size = sizeof(struct syncing),
                                               .control = control,
                                               .take = take,
                                               .write = write_cards,
                                               .finish = finish};
