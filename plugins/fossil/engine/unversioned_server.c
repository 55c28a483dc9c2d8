/* The server lists its unversioned files to a client whose catalog differs, and leaves the comparing to it.
 */
#include "engine/unversioned.h"

#include "format/limits.h"

struct serving {
    bool wants_catalog;
    struct hash their_catalog_hash;
    bool has_sent_content;
};

static bool check_may_read(struct session *session)
{
    return session->rights & (RIGHT_READ | RIGHT_CLONE) ||
           ibid_fail(&session->error, "not authorized to read");
}

static bool control(struct session *session, void *state, const struct card *card)
{
    struct serving *serving = state;

    if (!card_is_pragma(card, "uv-hash"))
        return true;
    serving->wants_catalog = true;
    if (is_hash(card->words[1]))
        serving->their_catalog_hash = hash_from(card->words[1]);
    return check_may_read(session);
}

/* Past the budget a `uvigot` has the client ask again. Fossil's stops after a round that brings no file, so
 * the first goes even then. One that cannot be sent is named, and does not hold up the others. */
static void give(struct session *session, struct serving *serving, struct ibid_span name)
{
    const struct edition edition = unversioned_find(session->repo, name);
    const int64_t room = MAX_MESSAGE_SIZE - USUAL_REPLY_BUDGET - (int64_t)session->out->size;
    struct ibid_error error;

    if (!edition.hash.hex[0])
        return;
    if ((serving->has_sent_content && session_is_full(session)) ||
        (edition.size > room && edition.size <= MAX_CONTENT_SIZE))
        put_uvigot(session, name);
    else if (put_uvfile(session, name, true, &error))
        serving->has_sent_content = true;
    else
        card_put_text(session->out, "message", error.text);
}

/* Fossil's own client has no need to announce a file, but the protocol lets one. */
static void answer_uvigot(struct session *session, struct serving *serving, const struct offer *offer)
{
    if (offer->standing == STANDING_PREVAILS)
        give(session, serving, offer->name);
    else if (offer->standing == STANDING_LATER)
        put_uvigot(session, offer->name);
    else if (session->rights & RIGHT_UNVERSIONED && offer_needs_content(offer))
        ibid_buffer_printf(session->out, "uvgimme %.*s\n", IBID_SPAN_ARGS(offer->name));
    else if (session->rights & RIGHT_UNVERSIONED)
        offer_accept(session, offer);
}

static bool take(struct session *session, void *state, const struct card *card)
{
    struct offer offer;

    switch (card->kind) {
    case CARD_UVGIMME:
        if (!check_may_read(session))
            return false;
        give(session, state, card->words[0]);
        return true;
    case CARD_UVIGOT:
        if (!check_may_read(session) || !offer_read(session, card, &offer))
            return false;
        answer_uvigot(session, state, &offer);
        return true;
    case CARD_UVFILE:
        if (!(session->rights & RIGHT_UNVERSIONED))
            return ibid_fail(&session->error, "not authorized to write unversioned files");
        if (!offer_read(session, card, &offer))
            return false;
        offer_accept(session, &offer);
        return true;
    default:
        return true;
    }
}

/* The protocol has no way to resume a catalog, so it goes whole, whatever the budget. */
static bool write_catalog(struct session *session, void *state)
{
    const struct serving *serving = state;

    if (!serving->wants_catalog ||
        strcmp(serving->their_catalog_hash.hex, unversioned_catalog_hash(session->repo).hex) == 0)
        return true;
    ibid_buffer_printf(session->out, "pragma %s\n",
                       session->rights & RIGHT_UNVERSIONED ? "uv-push-ok" : "uv-pull-only");
    for (struct query names = unversioned_names(session->repo); query_next(&names);)
        put_uvigot(session, query_bytes(&names, 0));
    return true;
}

const struct subprotocol unversioned_server = {
    .state_size = sizeof(struct serving), .control = control, .take = take, .write = write_catalog};
