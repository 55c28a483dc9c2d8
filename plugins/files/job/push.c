#include "push.h"

#include "../format/calls.h"
#include "../format/wire.h"
#include "greeting.h"
#include "progress.h"

enum { MOST_OFFERS = 4 };

static bool offer(struct job *job, const char *peer, struct space *space, uint64_t rate,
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
    const bool held = call_finish(call, &reply, error) == 200;
    ibid_buffer_free(&reply);
    return held;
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

/* A peer answers for what it was shown, and another publish can hide records from it for a while. So its word
 * counts only for an offer during which nothing changed. */
static bool deliver(struct job *job, const char *peer, const struct account *account, struct space *space,
                    uint64_t rate, struct holding *holding, struct ibid_error *error)
{
    uint64_t before, after;

    if (!check_reader(job, peer, account, space, &before, error))
        return false;
    if (holding->is_known && holding->changes == before)
        return true;
    for (unsigned offers = 0; offers < MOST_OFFERS; offers++, before = after) {
        if (!offer(job, peer, space, rate, error) || !check_reader(job, peer, account, space, &after, error))
            return false;
        *holding = (struct holding){after == before, after};
        if (holding->is_known)
            return true;
    }
    return ibid_fail(error, "%s keeps being published anew, so %s may not hold it all", space->name, peer);
}

bool push(struct job *job, const char *peer, struct publication *publication, uint64_t rate,
          struct ibid_error *error)
{
    const struct readers given = publication->readers;
    struct account accounts[MAX_READERS + 1];

    if (!greet(job, peer, &accounts[given.count], error))
        return false;
    if (!readers_include(&given, &accounts[given.count])) {
        if (given.count == MAX_READERS)
            return ibid_fail(error, "a folder has at most %d readers, and %s would be one more", MAX_READERS,
                             peer);
        for (size_t i = 0; i < given.count; i++)
            accounts[i] = given.accounts[i];
        publication->readers = (struct readers){.count = given.count + 1, .accounts = accounts};
    }
    const bool published = publish(job, publication, error);
    publication->readers = given;
    return published &&
           deliver(job, peer, &accounts[given.count], publication->space, rate, &publication->holding, error);
}
