/* An instance of the node's durable store, whose jobs run in order and away from the loop. Its owner bounds
 * what it holds, so the store's own max_size is lifted. After a failure it tries the store now and then,
 * until that works again. */
#ifndef QUEUE_VAULT_H
#define QUEUE_VAULT_H

#include "config/config.h"
#include "queues.h"
#include "runtime/runtime.h"

#include <ibid/buffer.h>

struct vault {
    struct store store;
    struct config *config; /* held, for what the settings point to */
    void *settings;
    char *folder;

    struct store_trouble trouble;
    void (*recovered)(struct vault *vault); /* the owner may set it */
    struct ibid_timer retry;
    uint64_t pause;
    bool is_retrying;
    bool removals_are_due;        /* when this try is over */
    struct ibid_buffer unremoved; /* counted keys, whose removal is yet to be recorded */
    size_t unremoved_at_failure;  /* their size when that last failed */
};

/* Keep it inside its owner until `done`. Each part is left out if its key is empty, and the changes are made
 * together or not at all. */
struct vault_job {
    struct ibid_buffer get;    /* is read into `value` */
    struct ibid_buffer put;    /* is given `value`, durably */
    struct ibid_buffer remove; /* alone, this may be undone by a power cut */
    struct ibid_buffer value;
    /* These two may be NULL, and are called off the loop. */
    void (*amend)(struct vault_job *job); /* between `get` and `put` */
    ibid_store_visitor *visit;            /* sees every record first, with the job as its context */
    void (*done)(struct vault_job *job);

    bool failed;
    bool absent;       /* it failed because `get` has no record */
    bool left_nothing; /* it failed, and `put` is known to have no record */
    struct ibid_error error;

    struct vault *vault;
    struct store_job queued;
};

/* Touches no file: the first job opens the store, in `folder` under the state_dir. */
bool vault_init(struct vault *vault, struct ibid_loop *loop, struct config *config, const char *folder,
                struct ibid_error *error);

void vault_submit(struct vault *vault, struct vault_job *job);

/* Blocks, and does not call `done`. No other job may be under way. False if the job failed. */
bool vault_run(struct vault *vault, struct vault_job *job);

/* Removes a record in its turn, or else as soon as the store allows. Takes `key`. */
void vault_discard(struct vault *vault, struct ibid_buffer key);

/* Tries at once the removals that have failed, since with the latest they may free enough room. */
void vault_retry_removals(struct vault *vault);

/* Notes a failure that the owner met with vault_run, or has yet to meet. */
void vault_note_trouble(struct vault *vault, const struct ibid_error *error);

/* Frees its buffers. */
void vault_job_clear(struct vault_job *job);

/* No job may be left. Harmless on a vault that is only zeroed. */
void vault_close(struct vault *vault);

#endif
