/* Which names the admin service answers to. A web page can point its own name at any address (DNS rebinding)
 * and then read what is served there, so a name that a stranger could own is refused. */
#ifndef ADMIN_HOSTS_H
#define ADMIN_HOSTS_H

#include <ibid/http.h>
#include <ibid/service.h>

struct admin_settings {
    struct ibid_http_server_settings http;
    struct ibid_texts hosts;
};

bool hosts_check(struct ibid_texts hosts, struct ibid_error *error);

/* `host` is a Host header, or empty if the request had none. `is_scraped` says that the page is one for
 * monitoring programs. */
bool hosts_admit(const struct admin_settings *settings, const struct ibid_node *node, struct ibid_span host,
                 bool is_scraped);

#endif
