/* The client sends the hash of its catalog. If the server's differs, that comes back whole; the client draws
 * up an errand for each file that differs, and runs as many in a round as the budgets allow. */
#include "engine/unversioned.h"

#include "format/limits.h"

#include <stdlib.h>

enum errand { ERRAND_ASK, ERRAND_ASKED, ERRAND_GIVE, ERRAND_GIVE_TIME, ERRAND_GIVEN };

struct syncing {
    bool has_sent_hash;
    bool has_errands; /* in the table temp.uv_errand */
    bool may_give;
};

static bool takes(const struct conversation *conversation)
{
    return conversation->options->clones || conversation->options->pulls;
}

static bool gives(const struct conversation *conversation)
{
    return conversation->options->pushes;
}

/* A file is given once, however often the server asks. */
static void set_errand(struct conversation *conversation, struct ibid_span name, enum errand errand,
                       int64_t size)
{
    db_run(&conversation->repo->db,
           "INSERT INTO temp.uv_errand VALUES(?1, ?2, ?3) ON CONFLICT DO UPDATE SET kind = ?2, size = ?3 "
           "WHERE kind <> ?4",
           name, errand, size, ERRAND_GIVEN);
}

static void drop_errand(struct conversation *conversation, struct ibid_span name)
{
    db_run(&conversation->repo->db, "DELETE FROM temp.uv_errand WHERE name = ?1 AND kind <> ?2", name,
           ERRAND_GIVEN);
}

/* The caller frees the name. NULL if there is no such errand. */
static char *next_errand(struct conversation *conversation, enum errand errand)
{
    return db_string(&conversation->repo->db, "SELECT name FROM temp.uv_errand WHERE kind = ?1 LIMIT 1",
                     errand);
}

/* Every file here is to be given, until the server's catalog shows otherwise. */
static void begin_errands(struct conversation *conversation)
{
    db_script(&conversation->repo->db,
              "CREATE TEMP TABLE uv_errand(name TEXT PRIMARY KEY, kind INTEGER, size INTEGER);"
              "CREATE INDEX temp.uv_errand_kind ON uv_errand(kind)");
    if (!gives(conversation))
        return;
    for (struct query names = unversioned_names(conversation->repo); query_next(&names);) {
        const struct edition edition = unversioned_find(conversation->repo, query_bytes(&names, 0));
        if (!edition_is_tombstone(&edition))
            set_errand(conversation, query_bytes(&names, 0), ERRAND_GIVE, 0);
    }
}

static bool control(struct conversation *conversation, void *state, const struct card *card)
{
    struct syncing *syncing = state;
    const bool may_give = card_is_pragma(card, "uv-push-ok");

    if (syncing->has_sent_hash && !syncing->has_errands &&
        (may_give || card_is_pragma(card, "uv-pull-only"))) {
        begin_errands(conversation);
        syncing->has_errands = true;
        syncing->may_give = may_give;
    }
    return true;
}

static void consider(struct conversation *conversation, const struct offer *offer)
{
    drop_errand(conversation, offer->name);
    if (offer->standing > STANDING_SAME && gives(conversation))
        set_errand(conversation, offer->name,
                   offer->standing == STANDING_LATER ? ERRAND_GIVE_TIME : ERRAND_GIVE, 0);
    if (!takes(conversation))
        return;
    if (!offer_needs_content(offer))
        conversation->has_progressed |= offer_accept(conversation, offer);
    else if (offer->edition.size <= MAX_CONTENT_SIZE)
        set_errand(conversation, offer->name, ERRAND_ASK, offer->edition.size);
    else
        ibid_fail(&conversation->shortfall, "unversioned file %.*s is over the limit of %d MiB",
                  IBID_SPAN_ARGS(offer->name), MAX_CONTENT_SIZE >> 20);
}

static bool take(struct conversation *conversation, void *state, const struct card *card)
{
    const struct syncing *syncing = state;
    struct offer offer;

    if (!syncing->has_errands)
        return true;
    if (card->kind == CARD_UVGIMME && gives(conversation))
        set_errand(conversation, card->words[0], ERRAND_GIVE, 0);
    if (card->kind != CARD_UVIGOT && card->kind != CARD_UVFILE)
        return true;
    if (!check_name(card->words[0], &conversation->shortfall))
        return true;
    if (!offer_read(conversation, card, &offer))
        return false;
    consider(conversation, &offer);
    return true;
}

/* Asks for no more than a reply can hold, since the server would announce the rest again in every round. */
static void ask(struct conversation *conversation)
{
    struct db *db = &conversation->repo->db;
    char *name = next_errand(conversation, ERRAND_ASKED);

    if (name)
        ibid_fail(&conversation->shortfall, "the server did not send unversioned file %s", name);
    free(name);
    db_run(db, "DELETE FROM temp.uv_errand WHERE kind = ?1", ERRAND_ASKED);
    for (int64_t expected = 0; expected < USUAL_REPLY_BUDGET && !conversation_is_full(conversation) &&
                               (name = next_errand(conversation, ERRAND_ASK));
         free(name)) {
        ibid_buffer_printf(conversation->out, "uvgimme %s\n", name);
        expected += db_integer(db, "UPDATE temp.uv_errand SET kind = ?2 WHERE name = ?1 RETURNING size", name,
                               ERRAND_ASKED);
    }
}

static void give(struct conversation *conversation, const struct syncing *syncing, enum errand errand)
{
    for (char *name; !conversation_is_full(conversation) && (name = next_errand(conversation, errand));
         free(name)) {
        if (!syncing->may_give)
            ibid_fail(&conversation->shortfall, "not authorized to write unversioned files, such as %s",
                      name);
        else if (put_uvfile(conversation, ibid_span_of(name), errand == ERRAND_GIVE,
                            &conversation->shortfall))
            conversation->has_progressed = true;
        db_run(&conversation->repo->db,
               "UPDATE temp.uv_errand SET kind = ?2 WHERE rowid = (SELECT rowid FROM temp.uv_errand WHERE "
               "kind = ?1 LIMIT 1)",
               errand, ERRAND_GIVEN);
    }
}

static bool write_cards(struct conversation *conversation, void *state)
{
    struct syncing *syncing = state;

    if (conversation->options->with_unversioned && !syncing->has_sent_hash) {
        /* A server is silent both if the catalogs match and if it refuses. A clone's is sure not to match. */
        const struct hash hash =
            conversation->options->clones ? random_hash() : unversioned_catalog_hash(conversation->repo);
        ibid_buffer_printf(conversation->out, "pragma uv-hash %s\n", hash.hex);
        syncing->has_sent_hash = true;
    }
    if (syncing->has_errands) {
        ask(conversation);
        give(conversation, syncing, ERRAND_GIVE_TIME);
        give(conversation, syncing, ERRAND_GIVE);
    }
    return true;
}

static void finish(struct conversation *conversation, void *state)
{
    const struct syncing *syncing = state;

    if (conversation->options->clones && syncing->has_sent_hash && !syncing->has_errands)
        ibid_buffer_printf(&conversation->notes,
                           "the server does not let this user read unversioned files\n");
}

const struct topic unversioned_client = {.state_size = sizeof(struct syncing),
                                         .control = control,
                                         .take = take,
                                         .write = write_cards,
                                         .finish = finish};
