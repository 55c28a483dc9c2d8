/* The login card, which signs all that follows it in a request. */
#ifndef FOSSIL_ENGINE_LOGIN_H
#define FOSSIL_ENGINE_LOGIN_H

#include "repo/repo.h"

/* Adds the card that signs `rest`. */
void login_put(struct ibid_buffer *out, const struct repo *repo, const char *user, const char *password,
               struct ibid_span rest);

/* Checks the login in `message`, or else the card `beside` it, which signs all of it. Sets `user`, for the
 * caller to free, unless there is no login or it is nobody's. */
bool login_check(struct repo *repo, struct ibid_span message, struct ibid_span beside, char **user,
                 struct ibid_error *error);

/* Likewise, from only the front of a message. It shows that the user once signed something, not that it was
 * this. */
bool login_preview(struct repo *repo, struct ibid_span front, struct ibid_span beside, char **user,
                   struct ibid_error *error);

#endif
