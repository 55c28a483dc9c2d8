#include "engine/unversioned.h"

#include "format/limits.h"

#include <inttypes.h>

bool check_name(struct ibid_span name, struct ibid_error *error)
{
    return unversioned_is_name(name) ||
           ibid_fail(error, "not a name for an unversioned file: %.*s", IBID_SPAN_ARGS(name));
}

bool offer_read(struct session *session, const struct card *card, struct offer *offer)
{
    const struct ibid_span name = card->words[0];
    const bool is_file = card->kind == CARD_UVFILE;

    *offer = (struct offer){.name = name,
                            .edition = {card->numbers[1], hash_from(card->words[2]), card->numbers[3]},
                            .content = card->payload};
    const bool is_tombstone = edition_is_tombstone(&offer->edition);
    offer->has_content = is_file && !is_tombstone && !(card->numbers[4] & UVFILE_OMITTED);
    if (!check_name(name, &session->error))
        return false;
    if (is_tombstone ? offer->edition.size != 0 : is_file && card->numbers[4] & UVFILE_DELETED)
        return ibid_fail(&session->error, "unversioned file %.*s is said to be both deleted and not",
                         IBID_SPAN_ARGS(name));
    if (offer->content.size > MAX_CONTENT_SIZE)
        return ibid_fail(&session->error, "unversioned file %.*s is over the limit of %d MiB",
                         IBID_SPAN_ARGS(name), MAX_CONTENT_SIZE >> 20);
    if (offer->has_content && !hash_names(card->words[2], offer->content))
        return ibid_fail(&session->error, "unversioned file %.*s does not match its hash",
                         IBID_SPAN_ARGS(name));

    const struct edition ours = unversioned_find(session->repo, name);
    offer->standing = edition_compare(&ours, &offer->edition);
    return true;
}

bool offer_needs_content(const struct offer *offer)
{
    return offer->standing <= STANDING_OUTDATED && !offer->has_content &&
           !edition_is_tombstone(&offer->edition);
}

bool offer_accept(struct session *session, const struct offer *offer)
{
    /* As in Fossil, no tombstone is kept for a file that was never here. */
    if (offer->standing >= STANDING_SAME || offer_needs_content(offer) ||
        (offer->standing == STANDING_ABSENT && !offer->has_content))
        return false;
    if (offer->standing == STANDING_EARLIER)
        unversioned_set_time(session->repo, offer->name, offer->edition.mtime);
    else
        unversioned_write(session->repo, offer->name, &offer->edition, offer->content);
    session->tally->unversioned.received++;
    return true;
}

static void put_edition(struct ibid_buffer *out, const char *card, struct ibid_span name,
                        const struct edition *edition)
{
    ibid_buffer_printf(out, "%s %.*s %" PRId64 " %s %" PRId64, card, IBID_SPAN_ARGS(name), edition->mtime,
                       edition->hash.hex, edition_is_tombstone(edition) ? 0 : edition->size);
}

/* A row that another program wrote may not fit in a card. */
static bool check_row(struct ibid_span name, const struct edition *edition, struct ibid_error *error)
{
    const bool has_hash = edition_is_tombstone(edition) || is_hash(ibid_span_of(edition->hash.hex));

    if (!has_hash || edition->mtime < 0 || edition->size < 0)
        return ibid_fail(error, "unversioned file %.*s has a bad hash, time or size", IBID_SPAN_ARGS(name));
    return check_name(name, error);
}

void put_uvigot(struct session *session, struct ibid_span name)
{
    const struct edition edition = unversioned_find(session->repo, name);
    struct ibid_error error;

    if (check_row(name, &edition, &error)) {
        put_edition(session->out, "uvigot", name, &edition);
        ibid_buffer_add_byte(session->out, '\n');
    } else {
        card_put_text(session->out, "message", error.text);
    }
}

bool put_uvfile(struct session *session, struct ibid_span name, bool with_content, struct ibid_error *error)
{
    const struct edition edition = unversioned_find(session->repo, name);
    const int flags = edition_is_tombstone(&edition) ? UVFILE_DELETED : with_content ? 0 : UVFILE_OMITTED;
    struct ibid_buffer *out = session->out;
    const size_t start = out->size;

    if (!edition.hash.hex[0])
        return true;
    if (!check_row(name, &edition, error))
        return false;
    put_edition(out, "uvfile", name, &edition);
    ibid_buffer_printf(out, " %d\n", flags);
    if (!flags && !unversioned_read(session->repo, name, out)) {
        out->size = start;
        return ibid_fail(error, "unversioned file %.*s is damaged, or over the limit of %d MiB",
                         IBID_SPAN_ARGS(name), MAX_CONTENT_SIZE >> 20);
    }
    session->tally->unversioned.sent++;
    return true;
}
