/* NTLM and Negotiate log a connection in, and not a request. So from its first such login, each request on a
 * client's connection carries a random token, which chooses the connection to the origin.
 *
 * The header's name does the rest. No client can set, and no origin sees, one that begins with "Proxy-". One
 * that has "token" in it has references of its own. And requests that differ in any header are not collapsed.
 */
#ifndef HTTP_LOGIN_H
#define HTTP_LOGIN_H

#include <ibid/head.h>

#define LOGIN_HEADER "Proxy-Login-Token"

enum login_sign {
    LOGIN_NONE,
    LOGIN_OFFERED,  /* a bare scheme */
    LOGIN_UNDERWAY, /* a scheme with data */
};

/* What the headers of this name, Authorization or WWW-Authenticate, say of such a login. */
enum login_sign login_sign_in(struct ibid_span headers, const char *name);

/* The caller frees it. */
char *login_new_token(void);

#endif
