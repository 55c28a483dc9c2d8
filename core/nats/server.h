/* Where a server is and how to get in, read from a URL. No error here repeats a credential. */
#ifndef IBID_NATS_SERVER_H
#define IBID_NATS_SERVER_H

#include <ibid/log.h>

enum { MAX_HOST = 253, MAX_CREDENTIAL = 4096 };

struct login {
    char user[MAX_CREDENTIAL + 1];   /* empty with a token */
    char secret[MAX_CREDENTIAL + 1]; /* the password or token; empty for no login */
    bool is_jwt;                     /* `user` is a JWT, and `secret` the seed of its key */
};

struct server {
    char host[MAX_HOST + 1];                       /* without brackets */
    char url[MAX_HOST + sizeof "nats://[]:65535"]; /* without credentials, so fit for the log */
    bool is_tls;
    struct login login;
};

/* Reads [nats:// | tls://][USER:PASSWORD@ | TOKEN@]HOST[:PORT]. */
bool server_parse(struct server *server, const char *url, struct ibid_error *error);

/* Reads a file that holds USER:PASSWORD, a token, or a user's JWT and seed. Blocks. */
bool login_read(struct login *login, const char *path, struct ibid_error *error);

#endif
