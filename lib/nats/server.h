/* Where a server is and how to get in, read from a URL. No error here repeats a credential. */
#ifndef IBID_NATS_SERVER_H
#define IBID_NATS_SERVER_H

#include "nkey.h"

enum { MAX_HOST = 253, MAX_CREDENTIAL = 4096 };

struct login {
    char user[MAX_CREDENTIAL + 1];   /* with a key, its JWT if it has one; empty with a token */
    char secret[MAX_CREDENTIAL + 1]; /* the password or token, which is sent as it is; or empty */
    bool has_key;
    struct nkey key;
};

struct server {
    char host[MAX_HOST + 1];                       /* without brackets */
    char url[MAX_HOST + sizeof "nats://[]:65535"]; /* without credentials, so fit for the log */
    bool is_tls;
    struct login login;
    enum { WANTED_UNKNOWN, WANTED_CLEAR, WANTED_TLS } last_wanted; /* by its latest INFO */
};

/* HOST:PORT. */
static inline const char *server_address(const struct server *server)
{
    return server->url + strlen(server->is_tls ? "tls://" : "nats://");
}

/* Reads [nats:// | tls://][USER:PASSWORD@ | TOKEN@]HOST[:PORT]. */
bool server_parse(struct server *server, const char *url, struct ibid_error *error);

/* Reads a file that holds USER:PASSWORD, a token, a user's seed, or a user's JWT and seed. Blocks. */
bool login_read(struct login *login, const char *path, struct ibid_error *error);

#endif
