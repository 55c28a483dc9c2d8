/* Where the replies come from: an origin that is polled, or a list of files. SIGINT and SIGTERM end it. */
#ifndef CLI_ESTIMATE_SOURCE_H
#define CLI_ESTIMATE_SOURCE_H

#include "node/node.h"

struct reply_source {
    /* Set these, and zero the rest. */
    const struct message *request;
    char *const *files; /* NULL to poll the config's origin */
    uint64_t every;

    size_t taken;
    bool interrupted;
    struct ibid_loop *loop;
    struct ibid_watch *signals[2];
    struct ibid_timer pause;
    struct ibid_node node;
    struct ibid_buffer text;
};

/* `config` must last as long as it does. Close it even on failure. */
bool reply_source_open(struct reply_source *source, struct config *config, struct ibid_error *error);
void reply_source_close(struct reply_source *source);

/* Waits until the next poll is due, and makes it. `reply` lasts until the next call. */
bool reply_source_next(struct reply_source *source, struct message *reply, struct ibid_error *error);

#endif
