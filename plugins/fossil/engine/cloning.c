#include "engine/cloning.h"

#include "crosslink/crosslink.h"
#include "repo/intake.h"
#include "repo/waiting.h"

#include <inttypes.h>

struct repo *cloning_begin(struct cloning *cloning, const struct sync_options *options,
                           struct ibid_error *error)
{
    struct repo *repo = repo_draft(options->repository, options->user ? options->user : "admin", error);

    *cloning = (struct cloning){.next = 1, .is_under_way = true};
    if (repo)
        intake_defer_checks(repo);
    return repo;
}

static bool learn_project(struct session *session, struct ibid_span code)
{
    struct repo *repo = session->repo;
    const char *expected =
        repo->project_code.hex[0] ? repo->project_code.hex : session->options->project_code;

    if (code.size > SHA3_DIGITS)
        return ibid_fail(&session->error, "the server's project code is over %d characters", SHA3_DIGITS);
    if (expected && !ibid_span_is(code, expected))
        return ibid_fail(&session->error, "the server has the project %.*s, not %s", IBID_SPAN_ARGS(code),
                         expected);
    repo_set_project_code(repo, code);
    return true;
}

bool cloning_take(struct cloning *cloning, struct session *session, const struct card *card)
{
    if (!cloning->is_under_way)
        return true;
    if (card->kind == CARD_CLONE_SEQNO) {
        cloning->next = card->numbers[0];
        cloning->is_answered = true;
    }
    return card->kind != CARD_PUSH || learn_project(session, card->words[1]);
}

static bool settle(struct session *session)
{
    struct repo *repo = session->repo;
    const struct sync_options *options = session->options;

    if (!intake_check_deferred(repo, &session->tally->checked, &session->error))
        return false;
    session->tally->to_link = repo->arrivals.size / sizeof(int64_t);
    crosslink_prepare_clone(repo);
    crosslink(repo, &session->tally->linked);
    if (options->url)
        repo_set(repo, "last-sync-url", options->url);
    session->with_private = options->with_private;
    session->pulls = options->with_private || waiting_source(repo).hex[0];
    return true;
}

bool cloning_advance(struct cloning *cloning, struct session *session)
{
    if (!cloning->is_under_way)
        return true;
    if (!session->repo->project_code.hex[0] || !cloning->is_answered)
        return ibid_fail(&session->error, "the server's reply to a clone lacks `push` or `clone_seqno`");
    /* The settings, which say how tickets are linked, come in the subprotocols' first round. */
    cloning->is_under_way = cloning->next || !session->round;
    return cloning->is_under_way || settle(session);
}

bool cloning_is_whole(struct session *session)
{
    const struct hash source = waiting_source(session->repo);

    return !source.hex[0] ||
           ibid_fail(&session->error, "the server sent a delta, but not its source %s", source.hex);
}

void cloning_write(struct cloning *cloning, struct session *session)
{
    cloning->is_answered = !cloning->next;
    if (cloning->next)
        ibid_buffer_printf(session->out, "clone 3 %" PRId64 "\n", cloning->next);
}
