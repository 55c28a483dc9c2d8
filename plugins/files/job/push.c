#include "push.h"

#include "../format/calls.h"
#include "../format/wire.h"
#include "greeting.h"
#include "listing.h"
#include "progress.h"
#include "state.h"

enum { MOST_OFFERS = 4 };

struct delivery {
    struct fetch fetch;
    struct readers readers;
    struct account account; /* the peer's */
};

/* Returns the status. */
static unsigned offer(struct job *job, const char *peer, struct space *space, uint64_t rate,
                      struct ibid_error *error)
{
    struct progress progress = progress_begin(job, "sending");
    const uint64_t served_before = space->served;
    struct ibid_buffer request = {0};
    struct ibid_buffer reply = {0};

    ibid_buffer_add_byte(&request, VERB_OFFER);
    put_number(&request, rate);
    ibid_buffer_add(&request, ibid_span_of(space->name));
    struct call *call = call_begin(job, peer, &request);
    while (!call_wait(call, IBID_SECOND))
        progress_note(&progress, space->served - served_before, space->wanted);
    const unsigned status = call_finish(call, &reply, error);
    ibid_buffer_free(&reply);
    return status;
}

/* Fails unless the peer may read every record. Gives the count of changes at which that was so. */
static bool check_reader(struct job *job, const char *peer, const struct account *account,
                         struct space *space, uint64_t *changes, struct ibid_error *error)
{
    bool may_read = true;

    if (!job_claim(job, space, error))
        return false;
    IBID_LIST_EACH (version, &space->versions, struct version, link)
        may_read = may_read && readers_include(&version->record.readers, account);
    *changes = space->changes;
    space_release(space);
    return may_read ||
           ibid_fail(
               error,
               "%s was published meanwhile without %s among its readers, so that node may not hold it all",
               space->name, peer);
}

/* A path that this node knows nothing of may be the only copy, so its record is withdrawn and its file stays.
 */
static bool take_forgotten(struct fetch *fetch, struct ibid_span blob, struct ibid_error *error)
{
    const struct own_key *own = &fetch->job->files->registry.own;
    struct record forgotten;

    if (!space_read_record(fetch->space, blob, &forgotten))
        return true;
    if (space_version(fetch->space, forgotten.path))
        return space_outdate(fetch->space, blob, own, error);
    if (record_has_content(&forgotten))
        job_say(fetch->job, IBID_CHANNEL_NOTE,
                "%.*s was sent to %s from a later state of this node, and stays there",
                IBID_SPAN_ARGS(forgotten.path), fetch->peer);
    return space_sign(fetch->space,
                      (struct record){.path = forgotten.path,
                                      .readers = IBID_OWNER(fetch, struct delivery, fetch)->readers,
                                      .kind = RECORD_DELETION,
                                      .is_displaced = true},
                      forgotten.signed_at, own, error);
}

/* After an offer, whatever else the peer has is what this node forgot when it was restored from a backup. */
static bool outdate_forgotten(struct fetch *fetch, struct ibid_error *error)
{
    uint64_t reclaimed;

    if (!job_claim(fetch->job, fetch->space, error))
        return false;
    fetch->take = take_forgotten;
    const bool outdated = fetch_lacking_records(fetch, true, error) &&
                          (!fetch->taken || space_save(fetch->space, false, &reclaimed, error));
    space_release(fetch->space);
    return outdated;
}

/* A peer answers for what it was shown, and another publish can hide records from it for a while. So its word
 * counts only for an offer during which nothing changed. */
static bool deliver(struct delivery *delivery, struct offer_outcome *last_offer, struct ibid_error *error)
{
    struct fetch *fetch = &delivery->fetch;
    uint64_t before, after;

    if (!check_reader(fetch->job, fetch->peer, &delivery->account, fetch->space, &before, error))
        return false;
    last_offer->is_known &= last_offer->changes == before;
    for (unsigned offers = 0; !last_offer->is_known; offers++, before = after) {
        if (offers == MOST_OFFERS)
            return ibid_fail(error, "%s keeps being published anew, so %s may not hold it all",
                             fetch->space->name, fetch->peer);
        last_offer->refusal = (struct ibid_error){""};
        const unsigned status =
            offer(fetch->job, fetch->peer, fetch->space, fetch->rate, &last_offer->refusal);
        if (status == 200 && !last_offer->is_compared &&
            !(last_offer->is_compared = outdate_forgotten(fetch, error)))
            return false;
        if (!check_reader(fetch->job, fetch->peer, &delivery->account, fetch->space, &after, error))
            return false;
        last_offer->status = status;
        last_offer->changes = before;
        last_offer->is_known = after == before || status != 200;
    }
    return last_offer->status == 200 || ibid_fail(error, "%s", last_offer->refusal.text);
}

bool push(struct job *job, const char *peer, struct publication *publication, uint64_t rate,
          struct ibid_error *error)
{
    const struct readers given = publication->readers;
    struct delivery delivery = {.fetch = {.job = job, .peer = peer, .rate = rate}, .readers = given};
    struct account accounts[MAX_READERS];

    if (!greet(job, peer, &delivery.account, error))
        return false;
    if (!readers_include(&given, &delivery.account)) {
        if (given.count == MAX_READERS)
            return ibid_fail(error, "a folder has at most %d readers, and %s would be one more", MAX_READERS,
                             peer);
        for (size_t i = 0; i < given.count; i++)
            accounts[i] = given.accounts[i];
        accounts[given.count] = delivery.account;
        delivery.readers = (struct readers){.count = given.count + 1, .accounts = accounts};
    }
    publication->readers = delivery.readers;
    const bool published = publish(job, publication, error);
    publication->readers = given;
    delivery.fetch.space = publication->space;
    return published && deliver(&delivery, &publication->last_offer, error);
}
