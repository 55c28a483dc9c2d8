/* One project's subjects on one connection to NATS, and a mailbox there for each exchange under way.
 *
 *     PREFIX.PROJECT.sync        a request for any hub; they share a queue group
 *     PREFIX.PROJECT.sync.ID     a request for one
 *     PREFIX.PROJECT.commit      a notice for all
 *     _INBOX.ibid.ID.NUMBER      a mailbox */
#ifndef FOSSIL_SERVICE_NATS_POST_H
#define FOSSIL_SERVICE_NATS_POST_H

#include <ibid/nats.h>

#define USUAL_PREFIX "fossil"

enum { MAX_PEER_ID = 64, SUBJECT_SIZE = 256, LEAST_PAYLOAD = 1024 };

struct subject {
    char text[SUBJECT_SIZE];
};

struct peer_id {
    char text[MAX_PEER_ID + 1]; /* empty for whichever hub answers */
};

/* Keep it inside its owner. Each call may close this mailbox, but no other. */
struct mailbox {
    void (*connected)(struct mailbox *mailbox);
    void (*received)(struct mailbox *mailbox, const struct ibid_nats_message *message);
    void (*lost)(struct mailbox *mailbox, const char *why);

    struct subject address;
    struct ibid_list link;
};

/* What a hub hears, and a command does not. */
struct post_events {
    void (*connected)(void *context, const char *url);
    void (*requested)(void *context, const struct ibid_nats_message *request);
    void (*notified)(void *context, struct ibid_span notice);
};

struct post {
    struct ibid_loop *loop;
    struct peer_id id;  /* random, since copies of a repository share all that is in it */
    size_t max_payload; /* 0 while there is no connection */
    uint64_t timeout;   /* for an exchange that makes no progress */
    struct subject any_hub, this_hub, notices;

    /* The rest is private. */
    const struct post_events *events;
    void *context;
    struct subject queue, every_mailbox;
    struct ibid_nats_interest interest;
    struct ibid_nats *connection;
    struct ibid_list mailboxes;
    uint64_t mailboxes_made;
};

struct post_settings {
    struct ibid_nats_settings broker;
    uint64_t timeout;
};

/* `settings` must outlast it, and `events` may be NULL. Returns NULL with `error` set on failure. */
struct post *post_open(struct ibid_loop *loop, const struct post_settings *settings, const char *project_code,
                       const struct post_events *events, void *context, struct ibid_error *error);

/* Close its mailboxes first. */
void post_close(struct post *post);

/* As ibid_nats_publish. `reply` may be NULL. */
void post_send(struct post *post, const char *subject, const char *reply, struct ibid_span head,
               struct ibid_span body);

struct subject post_subject_of(const struct post *post, const struct peer_id *hub);

/* Gives it an address that has never been used. */
void mailbox_open(struct mailbox *mailbox, struct post *post);
void mailbox_close(struct mailbox *mailbox);

/* False unless `text` is fit to be an id. */
bool peer_id_read(struct peer_id *id, struct ibid_span text);

/* False unless `subject` is a mailbox's address. */
bool peer_id_of_mailbox(struct peer_id *id, struct ibid_span subject);

#endif
