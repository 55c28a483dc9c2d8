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

static bool learn_project(struct conversation *conversation, struct ibid_span code)
{
    struct repo *repo = conversation->repo;
    const char *expected =
        repo->project_code.hex[0] ? repo->project_code.hex : conversation->options->project_code;

    if (code.size > SHA3_DIGITS)
        return ibid_fail(&conversation->error, "the server's project code is over %d characters",
                         SHA3_DIGITS);
    if (expected && !ibid_span_is(code, expected))
        return ibid_fail(&conversation->error, "the server has the project %.*s, not %s",
                         IBID_SPAN_ARGS(code), expected);
    repo_set_project_code(repo, code);
    return true;
}

bool cloning_take(struct cloning *cloning, struct conversation *conversation, const struct card *card)
{
    if (!cloning->is_under_way)
        return true;
    if (card->kind == CARD_CLONE_SEQNO) {
        cloning->next = card->numbers[0];
        cloning->is_answered = true;
    }
    return card->kind != CARD_PUSH || learn_project(conversation, card->words[1]);
}

static bool settle(struct conversation *conversation)
{
    struct repo *repo = conversation->repo;
    const struct sync_options *options = conversation->options;

    if (!intake_check_deferred(repo, &conversation->tally->checked, &conversation->error))
        return false;
    conversation->tally->to_link = repo->arrivals.size / sizeof(int64_t);
    crosslink_prepare_clone(repo);
    crosslink(repo, &conversation->tally->linked);
    if (options->url)
        repo_set(repo, "last-sync-url", options->url);
    conversation->with_private = options->with_private;
    conversation->pulls = options->with_private || waiting_source(repo).hex[0];
    return true;
}

bool cloning_advance(struct cloning *cloning, struct conversation *conversation)
{
    if (!cloning->is_under_way)
        return true;
    if (!conversation->repo->project_code.hex[0] || !cloning->is_answered)
        return ibid_fail(&conversation->error, "the server's reply to a clone lacks `push` or `clone_seqno`");
    /* The settings, which say how tickets are linked, come in the topics' first round. */
    cloning->is_under_way = cloning->next || !conversation->round;
    return cloning->is_under_way || settle(conversation);
}

bool cloning_is_whole(struct conversation *conversation)
{
    const struct hash source = waiting_source(conversation->repo);

    return !source.hex[0] ||
           ibid_fail(&conversation->error, "the server sent a delta, but not its source %s", source.hex);
}

void cloning_write(struct cloning *cloning, struct conversation *conversation)
{
    cloning->is_answered = !cloning->next;
    if (cloning->next)
        ibid_buffer_printf(conversation->out, "clone 3 %" PRId64 "\n", cloning->next);
}
