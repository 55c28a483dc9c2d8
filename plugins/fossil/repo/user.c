#include "repo/user.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#define IS_PERSON "login NOT IN ('nobody', 'anonymous', 'reader', 'developer')"

bool user_may_be_peer(struct repo *repo, const char *login)
{
    return db_integer(
        &repo->db, "SELECT 1 FROM user WHERE login = ?1 AND NOT instr(coalesce(cap, ''), 's') AND " IS_PERSON,
        login);
}

static unsigned rights_of_letter(char letter)
{
    static const char letters[] = "goixyeas";
    static const unsigned admin = RIGHT_ADMIN | RIGHT_CLONE | RIGHT_READ | RIGHT_WRITE | RIGHT_ADDRESSES;
    const unsigned rights[] = {
        RIGHT_CLONE, RIGHT_READ, RIGHT_WRITE | RIGHT_READ, RIGHT_PRIVATE, RIGHT_UNVERSIONED, RIGHT_ADDRESSES,
        admin,       admin};
    const char *found = memchr(letters, letter, sizeof letters - 1);

    return found ? rights[found - letters] : 0;
}

unsigned user_rights(struct repo *repo, const char *login)
{
    char *letters =
        db_string(&repo->db,
                  "WITH RECURSIVE held(name, letters) AS ("
                  "  SELECT login, cap FROM user WHERE login = 'nobody' OR (login = ?1 AND " IS_PERSON ")"
                  "  UNION SELECT login, cap FROM user, held"
                  "    WHERE (login = 'reader' AND instr(letters, 'u'))"
                  "       OR (login = 'developer' AND instr(letters, 'v')))"
                  "SELECT group_concat(letters, '') FROM held",
                  login);
    unsigned rights = 0;

    for (const char *letter = letters; letter && *letter; letter++)
        rights |= rights_of_letter(*letter);
    free(letters);
    return rights;
}

struct hash user_signature(const struct repo *repo, const char *login, const char *password,
                           struct hash nonce)
{
    const bool is_hashed = strlen(password) == SHA1_DIGITS && is_hex(ibid_span_of(password));
    char *salted = ibid_format("%s/%s/%s", repo->project_code.hex, login, password);
    char *both = ibid_format("%s%s", nonce.hex, is_hashed ? password : sha1_of(ibid_span_of(salted)).hex);
    const struct hash signature = sha1_of(ibid_span_of(both));

    free(salted);
    free(both);
    return signature;
}

bool user_has_signed(struct repo *repo, const char *login, struct hash nonce, struct ibid_span signature)
{
    char *password =
        db_string(&repo->db, "SELECT pw FROM user WHERE login = ?1 AND pw <> '' AND " IS_PERSON, login);
    const bool has_signed =
        password && signature.size == SHA1_DIGITS &&
        CRYPTO_memcmp(user_signature(repo, login, password, nonce).hex, signature.data, SHA1_DIGITS) == 0;

    free(password);
    return has_signed;
}
