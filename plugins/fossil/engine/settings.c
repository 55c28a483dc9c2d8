/* Settings at both ends. A clone asks for them all; a server gives what its caller may read, and takes them
 * from an administrator. */
#include "repo/settings.h"
#include "engine/subprotocol.h"

#include <stdlib.h>

#define UNREADABLE "a setting that could not be read was passed over"

static bool is_record(const struct card *card)
{
    return card->kind == CARD_CONFIG && ibid_span_starts_with(card->words[0], "/");
}

static bool is_row(const struct card *card, const struct record *record, const char *table, const char *key)
{
    return ibid_span_is(card->words[0], table) && ibid_span_is(record->key, key);
}

static bool client_write(struct session *session, void *state)
{
    bool *has_asked = state;

    if (session->options->clones && !*has_asked) {
        ibid_buffer_printf(session->out, "reqconfig /all\n");
        *has_asked = true;
    }
    return true;
}

static bool client_take(struct session *session, void *state, const struct card *card)
{
    const bool *has_asked = state;
    /* The server's user of that name must not displace the one who is to set the clone up. */
    const char *owner = session->options->user ? session->options->user : "admin";
    struct record record;

    if (!*has_asked || !is_record(card))
        return true;
    if (!record_parse(card->payload, &record))
        ibid_buffer_printf(&session->notes, UNREADABLE "\n");
    else if (!is_row(card, &record, "/user", owner))
        session->tally->settings.received += settings_store(session->repo, card->words[0], &record);
    record_free(&record);
    return true;
}

const struct subprotocol settings_client = {
    .state_size = sizeof(bool), .take = client_take, .write = client_write};

/* These may be asked for by name, and are answered with the bare value. */
static const char *const plain_names[] = {"project-code", "project-name", "server-code"};

/* However often a thing is asked for, it is sent once. */
struct asked {
    unsigned groups;
    bool names[IBID_COUNT_OF(plain_names)];
};

static bool server_control(struct session *session, void *state, const struct card *card)
{
    struct asked *asked = state;

    /* No error: a caller who may only clone asks too. */
    if (card->kind != CARD_REQCONFIG || !(session->rights & RIGHT_READ))
        return true;
    for (size_t word = 0; word < card->count; word++) {
        asked->groups |= groups_named(card->words[word]) & groups_readable(session->rights);
        for (size_t i = 0; i < IBID_COUNT_OF(plain_names); i++)
            asked->names[i] |= ibid_span_is(card->words[word], plain_names[i]);
    }
    return true;
}

static bool server_take(struct session *session, void *state, const struct card *card)
{
    struct record record;

    (void)state;
    if (card->kind == CARD_CONFIG && !(session->rights & RIGHT_ADMIN))
        return ibid_fail(&session->error, "not authorized to push configuration");
    if (!is_record(card))
        return true;
    if (!record_parse(card->payload, &record)) {
        card_put_text(session->out, "message", UNREADABLE);
    } else if (settings_store(session->repo, card->words[0], &record)) {
        session->tally->settings.received++;
        if (is_row(card, &record, "/config", "ticket-table"))
            card_put_text(session->out, "message",
                          "the new ticket tables take effect when `fossil rebuild` is run on the server");
    }
    record_free(&record);
    return true;
}

static bool server_write(struct session *session, void *state)
{
    const struct asked *asked = state;

    session->tally->settings.sent += settings_put(session->repo, asked->groups, session->out);
    for (size_t i = 0; i < IBID_COUNT_OF(plain_names); i++) {
        char *value = asked->names[i] ? repo_setting(session->repo, plain_names[i]) : NULL;
        if (value) {
            ibid_buffer_printf(session->out, "config %s %zu\n%s\n", plain_names[i], strlen(value), value);
            session->tally->settings.sent++;
        }
        free(value);
    }
    return true;
}

const struct subprotocol settings_server = {.state_size = sizeof(struct asked),
                                            .control = server_control,
                                            .take = server_take,
                                            .write = server_write};
