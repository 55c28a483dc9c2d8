#include "engine/server.h"

#include "crosslink/crosslink.h"
#include "engine/artifacts.h"
#include "engine/login.h"
#include "format/limits.h"
#include "format/squeeze.h"

#include <stdlib.h>

/* Artifacts come last, since they will fill any budget. */
static const struct topic *const topics[] = {
    &settings_server, &unversioned_server, &tables_server, &artifacts_server, &clone_server, NULL,
};

/* What a request's header cards ask for, in whatever order they come. */
struct wishes {
    bool pulls, pushes, clones, with_private;
    bool is_dense;
    bool tells_version;
    bool names_other_project;
    bool has_server_card;
};

static struct wishes wishes_of(const struct repo *repo, struct ibid_span message)
{
    struct wishes wishes = {0};

    for (struct card card; card_next(&message, &card);) {
        wishes.pulls |= card.kind == CARD_PULL;
        wishes.pushes |= card.kind == CARD_PUSH;
        wishes.clones |= card.kind == CARD_CLONE;
        wishes.is_dense |= card.kind == CARD_CLONE && card.numbers[0] >= 3;
        wishes.with_private |= card_is_pragma(&card, "send-private");
        wishes.tells_version |= card_is_pragma(&card, "client-version") && card.count >= 4;
        wishes.names_other_project |= (card.kind == CARD_PULL || card.kind == CARD_PUSH) &&
                                      !ibid_span_is(card.words[1], repo->project_code.hex);
        wishes.has_server_card |= card.kind == CARD_CLONE_SEQNO || card.kind == CARD_ERROR;
    }
    return wishes;
}

/* The words are Fossil's, which its client looks for. */
static bool grant(struct conversation *conversation, const struct wishes *wishes)
{
    const unsigned rights = conversation->rights;
    const char *refused = wishes->clones && !(rights & RIGHT_CLONE)                     ? "clone"
                          : wishes->pulls && !(rights & RIGHT_READ)                     ? "read"
                          : wishes->pushes && !wishes->pulls && !(rights & RIGHT_WRITE) ? "write"
                          : wishes->with_private && !(rights & RIGHT_PRIVATE) ? "sync private content"
                                                                              : NULL;

    if (refused)
        return ibid_fail(&conversation->error, "not authorized to %s", refused);
    conversation->pulls = wishes->pulls;
    conversation->pushes = wishes->pushes && rights & RIGHT_WRITE;
    conversation->with_private = wishes->with_private;
    if (wishes->tells_version)
        ibid_buffer_add(conversation->out, IBID_SPAN("pragma server-version " FOSSIL_VERSION "\n"));
    if (wishes->pushes && !conversation->pushes)
        card_put_text(conversation->out, "message", PULL_ONLY "- not authorized to push");
    return true;
}

/* NULL for nobody. */
static const char *user_of(struct repo *repo, const struct request *request, const char *login)
{
    return login ? login : user_may_be_peer(repo, request->proved_user) ? request->proved_user : NULL;
}

static bool check_writer(struct repo *repo, const struct request *request, struct ibid_span front,
                         struct ibid_error *error)
{
    char *login = NULL;

    repo_begin_reading(repo);
    const bool may_write =
        login_preview(repo, front, request->login, &login, error) &&
        (user_rights(repo, user_of(repo, request, login)) & (RIGHT_WRITE | RIGHT_UNVERSIONED) ||
         ibid_fail(error, "not authorized to write, so a request may hold at most %d bytes",
                   MAX_READING_SIZE));
    free(login);
    return repo_end(repo, error) && may_write;
}

/* zlib can expand a thousandfold, and only one who may write has reason to send much. */
static bool unpack(struct repo *repo, const struct request *request, struct ibid_buffer *message,
                   struct ibid_error *error)
{
    if (message_exceeds(request->body, MAX_READING_SIZE, message) &&
        !check_writer(repo, request, ibid_buffer_span(message), error))
        return false;
    message->size = 0;
    return message_unpack(request->body, message, error) && cards_check(ibid_buffer_span(message), error);
}

static bool admit(struct conversation *conversation, const struct request *request, struct ibid_span message,
                  const struct wishes *wishes, char **login)
{
    struct repo *repo = conversation->repo;

    if (wishes->has_server_card)
        return ibid_fail(&conversation->error, "bad command: only a server sends error and clone_seqno");
    if (wishes->names_other_project)
        return ibid_fail(&conversation->error, "wrong project");
    if (!login_check(repo, message, request->login, login, &conversation->error))
        return false;
    conversation->user = user_of(repo, request, *login);
    conversation->rights = user_rights(repo, conversation->user);
    repo->sender = conversation->user;
    repo->sender_address = request->address;
    return grant(conversation, wishes);
}

static bool converse(struct conversation *conversation, struct ibid_span message)
{
    struct agenda agenda = agenda_new(topics);

    artifacts_prepare(conversation->repo);
    const bool is_read = agenda_read(&agenda, conversation, message);
    crosslink(conversation->repo, NULL);
    const bool is_answered = is_read && agenda_write(&agenda, conversation);
    agenda_free(&agenda);
    return is_answered;
}

static bool serve(struct conversation *conversation, const struct request *request, struct ibid_span message,
                  struct reply *reply)
{
    struct repo *repo = conversation->repo;
    const struct wishes wishes = wishes_of(repo, message);
    char *login = NULL;

    repo->db.stop = request->stop;
    repo_begin_reading(repo);
    conversation_lock_for(conversation, message);
    bool is_served =
        admit(conversation, request, message, &wishes, &login) && converse(conversation, message);
    is_served &= repo_end(repo, &conversation->error);
    free(login);
    if (!is_served)
        reply->cards.size = 0;
    /* Last, or Fossil would repeat a batch; and after a refusal too, since a login is salted with this code.
     */
    if (wishes.clones)
        ibid_buffer_printf(&reply->cards, "push %s %s\n", repo->server_code.hex, repo->project_code.hex);
    reply->is_dense = wishes.is_dense;
    return is_served;
}

void server_answer(const char *repository, const struct request *request, struct reply *reply)
{
    struct conversation conversation = {
        .tally = &reply->tally, .out = &reply->cards, .budget = request->budget};
    struct ibid_error *error = &conversation.error;
    struct ibid_buffer message = {0};

    reply->is_error = !(conversation.repo = repo_open(repository, error)) ||
                      !unpack(conversation.repo, request, &message, error) ||
                      !serve(&conversation, request, ibid_buffer_span(&message), reply);
    if (reply->is_error)
        card_put_text(&reply->cards, "error", error->text);
    repo_close(conversation.repo);
    ibid_buffer_free(&conversation.notes);
    ibid_buffer_free(&message);
}
