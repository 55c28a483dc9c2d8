/* One project's subjects on one connection to NATS, and an inbox there for each exchange under way.
 *
 *     PREFIX.PROJECT.sync        a request for any hub; they share a queue group
 *     PREFIX.PROJECT.sync.ID     a request for one
 *     PREFIX.PROJECT.commit      a notice for all
 *     _INBOX.ibid.ID.NUMBER      an inbox */
#ifndef FOSSIL_SERVICE_NATS_ENDPOINT_H
#define FOSSIL_SERVICE_NATS_ENDPOINT_H

#include <ibid/nats.h>

#define USUAL_PREFIX "fossil"

enum { MAX_PEER_ID = 64, SUBJECT_SIZE = 256, LEAST_PAYLOAD = 1024 };

struct subject {
    char text[SUBJECT_SIZE];
};

struct peer_id {
    char text[MAX_PEER_ID + 1]; /* empty for whichever hub answers */
};

/* Keep it inside its owner. Each call may close this inbox, but no other. */
struct inbox {
    void (*connected)(struct inbox *inbox);
    void (*received)(struct inbox *inbox, const struct ibid_nats_message *message);
    void (*lost)(struct inbox *inbox, const char *why);

    struct subject address;
    struct ibid_list link;
};

/* What a hub hears, and a command does not. */
struct endpoint_events {
    void (*connected)(void *context, const char *url);
    void (*requested)(void *context, const struct ibid_nats_message *request);
    void (*notified)(void *context, struct ibid_span notice);
};

struct endpoint {
    struct ibid_loop *loop;
    struct peer_id id;  /* random, since copies of a repository share all that is in it */
    size_t max_payload; /* 0 while there is no connection */
    uint64_t timeout;   /* for an exchange that makes no progress */
    struct subject any_hub, this_hub, notices;

    /* The rest is private. */
    const struct endpoint_events *events;
    void *context;
    struct subject queue, every_inbox;
    struct ibid_nats_interest interest;
    struct ibid_nats *connection;
    struct ibid_list inboxes;
    uint64_t inboxes_made;
};

struct endpoint_settings {
    struct ibid_nats_settings broker;
    uint64_t timeout;
};

/* `settings` must outlast it, and `events` may be NULL. Returns NULL with `error` set on failure. */
struct endpoint *endpoint_open(struct ibid_loop *loop, const struct endpoint_settings *settings,
                               const char *project_code, const struct endpoint_events *events, void *context,
                               struct ibid_error *error);

/* Close its inboxes first. */
void endpoint_close(struct endpoint *endpoint);

/* As ibid_nats_publish. `reply` may be NULL. */
void endpoint_send(struct endpoint *endpoint, const char *subject, const char *reply, struct ibid_span head,
                   struct ibid_span body);

struct subject endpoint_subject_of(const struct endpoint *endpoint, const struct peer_id *hub);

/* Gives it an address that has never been used. */
void inbox_open(struct inbox *inbox, struct endpoint *endpoint);
void inbox_close(struct inbox *inbox);

/* False unless `text` is fit to be an id. */
bool peer_id_read(struct peer_id *id, struct ibid_span text);

/* False unless `subject` is an inbox's address. */
bool peer_id_of_inbox(struct peer_id *id, struct ibid_span subject);

#endif
