/* Who a caller is, and what the repository lets it do. */
#ifndef FOSSIL_REPO_USER_H
#define FOSSIL_REPO_USER_H

#include "repo/repo.h"

enum right {
    RIGHT_CLONE = 1,        /* g */
    RIGHT_READ = 2,         /* o */
    RIGHT_WRITE = 4,        /* i */
    RIGHT_PRIVATE = 8,      /* x */
    RIGHT_UNVERSIONED = 16, /* y */
    RIGHT_ADDRESSES = 32,   /* e */
    RIGHT_ADMIN = 64,       /* a or s */
};

/* Whether a node of this name is that user. It is never one of the four categories, nor a setup user, whom
 * every repository has without anyone choosing to trust the name. */
bool user_may_be_peer(struct repo *repo, const char *login);

/* With those of `nobody`, who is all that a NULL login is. */
unsigned user_rights(struct repo *repo, const char *login);

/* What a login card ends with. A password of 40 hexadecimal digits is taken as already hashed. */
struct hash user_signature(const struct repo *repo, const char *login, const char *password,
                           struct hash nonce);

bool user_has_signed(struct repo *repo, const char *login, struct hash nonce, struct ibid_span signature);

#endif
