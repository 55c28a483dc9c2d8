#include "engine/login.h"

#include "format/card.h"
#include "format/escape.h"
#include "repo/user.h"

void login_put(struct ibid_buffer *out, const struct repo *repo, const char *user, const char *password,
               struct ibid_span rest)
{
    const struct hash nonce = sha1_of(rest);

    ibid_buffer_add(out, IBID_SPAN("login "));
    escape(ibid_span_of(user), out);
    ibid_buffer_printf(out, " %s %s\n", nonce.hex, user_signature(repo, user, password, nonce).hex);
}

static bool check_card(struct repo *repo, const struct card *card, struct hash nonce, char **user,
                       struct ibid_error *error)
{
    struct ibid_buffer name = {0};

    if (ibid_span_is(card->words[0], "nobody") || ibid_span_is(card->words[0], "anonymous"))
        return true;
    unescape(card->words[0], &name);
    *user = ibid_copy(ibid_buffer_span(&name));
    ibid_buffer_free(&name);
    return (ibid_span_is(card->words[1], nonce.hex) && user_has_signed(repo, *user, nonce, card->words[2])) ||
           ibid_fail(error, "login failed");
}

/* What comes before a login is not signed, yet would be served with its rights. */
static bool may_precede_login(const struct card *card)
{
    return card->kind == CARD_PULL || card->kind == CARD_PUSH || card_is_pragma(card, "client-version");
}

bool login_check(struct repo *repo, struct ibid_span message, struct ibid_span beside, char **user,
                 struct ibid_error *error)
{
    struct ibid_span rest = message;
    struct card card;
    bool may_come = !beside.size;

    if (beside.size && !(card_next(&beside, &card) && card.kind == CARD_LOGIN))
        return ibid_fail(error, "login failed");
    if (!may_come && !check_card(repo, &card, sha1_of(message), user, error))
        return false;
    for (; card_next(&rest, &card); may_come &= may_precede_login(&card)) {
        if (card.kind == CARD_LOGIN && !may_come)
            return ibid_fail(error, "login failed: there must be one login, before what it signs");
        if (card.kind == CARD_LOGIN && !check_card(repo, &card, sha1_of(rest), user, error))
            return false;
    }
    return true;
}

bool login_preview(struct repo *repo, struct ibid_span front, struct ibid_span beside, char **user,
                   struct ibid_error *error)
{
    struct ibid_span rest = beside.size ? beside : front;

    for (struct card card; card_next(&rest, &card);)
        if (!may_precede_login(&card))
            return card.kind != CARD_LOGIN || check_card(repo, &card, hash_from(card.words[1]), user, error);
    return true;
}
