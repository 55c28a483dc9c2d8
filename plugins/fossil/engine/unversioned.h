/* What both ends do with the cards of unversioned files. */
#ifndef FOSSIL_ENGINE_UNVERSIONED_H
#define FOSSIL_ENGINE_UNVERSIONED_H

#include "engine/subprotocol.h"
#include "repo/unversioned.h"

/* What a `uvigot` or a `uvfile` says, and how ours compares. Its spans lie in the card's message. */
struct offer {
    struct ibid_span name;
    struct edition edition;
    enum standing standing;
    bool has_content;
    struct ibid_span content;
};

bool check_name(struct ibid_span name, struct ibid_error *error);

/* Checks the name, and the content's size and hash. False sets `session->error`. */
bool offer_read(struct session *session, const struct card *card, struct offer *offer);

/* Whether theirs wins, but cannot be stored until its content is asked for. */
bool offer_needs_content(const struct offer *offer);

/* Stores what an offer brings that is newer, and says whether there was any. */
bool offer_accept(struct session *session, const struct offer *offer);

/* For a server. A file that no card can describe gets a `message` instead. */
void put_uvigot(struct session *session, struct ibid_span name);

/* Adds nothing if there is no such file. False, with `error` set and nothing added, if it cannot be sent. */
bool put_uvfile(struct session *session, struct ibid_span name, bool with_content, struct ibid_error *error);

#endif
