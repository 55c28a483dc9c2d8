/* Follows a user whose cookies the origin renews, so that their requests stay in one lane.
 *
 * A user is named by the digest of their first credentials. When a reply replaces some cookies, the first
 * request to come with the new ones takes the name over, and the old ones lose it. So a name has one holder
 * at a time, and whoever knew a session's cookie from before its login learns nothing after it. */
#ifndef ROUTER_COOKIE_SESSIONS_H
#define ROUTER_COOKIE_SESSIONS_H

#include "codec/codec.h"

#include <ibid/head.h>
#include <ibid/list.h>
#include <ibid/table.h>

struct cookie_sessions {
    struct ibid_table by_credentials;
    struct ibid_list by_age;
};

/* What one request had, kept until its reply. A zeroed one is empty. */
struct sent_cookies {
    uint64_t credentials;
    uint64_t user;
    struct ibid_buffer pairs; /* each "name=value;" */
};

void cookie_sessions_init(struct cookie_sessions *sessions);
void cookie_sessions_free(struct cookie_sessions *sessions);

/* Fills the empty `sent`, whose `pairs` the caller frees. Sets the user in `hop` if the request's own
 * credentials would name another. */
void cookie_sessions_note_request(struct cookie_sessions *sessions, const struct ibid_head *request,
                                  struct sent_cookies *sent, struct hop_options *hop);

void cookie_sessions_note_reply(struct cookie_sessions *sessions, const struct sent_cookies *sent,
                                const struct ibid_head *reply);

#endif
