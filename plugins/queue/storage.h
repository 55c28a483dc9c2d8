/* A map whose jobs run in order and away from the loop. Its owner bounds what it holds. After a failure it
 * tries the store now and then, until that works again. */
#ifndef QUEUE_STORAGE_H
#define QUEUE_STORAGE_H

#include <ibid/map.h>
#include <ibid/service.h>

/* Something that needs the map to itself. */
struct map_task {
    void (*run)(struct map_task *task); /* off the loop */
    void (*done)(struct map_task *task);
    struct ibid_list link;
};

struct storage {
    struct ibid_loop *loop;
    struct ibid_map *map;
    bool is_open;
    struct ibid_list jobs;    /* of map_task */
    struct map_task *running; /* the first of those, since only the loop may look at the list */

    struct ibid_error trouble;                  /* why the store does not work; empty while it does */
    bool has_refused;                           /* a write has been turned away for that */
    void (*recovered)(struct storage *storage); /* the owner may set it */
    struct ibid_timer retry;
    uint64_t pause;
    bool is_retrying;
    bool removals_are_due;        /* when this try is over */
    struct ibid_buffer unremoved; /* counted keys, whose removal is yet to be recorded */
    size_t unremoved_at_failure;  /* their size when that last failed */
};

/* Keep it inside its owner until `done`. Each part is left out if its key is empty, and the changes are made
 * together or not at all. */
struct storage_job {
    struct ibid_buffer get;    /* is read into `value` */
    struct ibid_buffer put;    /* is given `value`, durably */
    struct ibid_buffer remove; /* alone, this may be undone by a power cut */
    struct ibid_buffer value;
    /* These two may be NULL, and are called off the loop. */
    void (*amend)(struct storage_job *job); /* between `get` and `put` */
    ibid_store_visitor *visit;              /* sees every record first, with the job as its context */
    void (*done)(struct storage_job *job);

    bool failed;
    bool absent;       /* it failed because `get` has no record */
    bool left_nothing; /* it failed, and `put` is known to have no record */
    struct ibid_error error;

    struct storage *storage;
    struct map_task task;
};

/* Touches no file: the first job opens the store, in `folder` under the state_dir. */
bool storage_init(struct storage *storage, struct ibid_node *node, const char *folder,
                  struct ibid_error *error);

void storage_submit(struct storage *storage, struct storage_job *job);

/* Blocks, and does not call `done`. No other job may be under way. False if the job failed. */
bool storage_run(struct storage *storage, struct storage_job *job);

/* Removes a record in its turn, or else as soon as the store allows. Takes `key`. */
void storage_discard(struct storage *storage, struct ibid_buffer key);

/* Tries at once the removals that have failed, since with the latest they may free enough room. */
void storage_retry_removals(struct storage *storage);

/* Notes a failure that the owner met with storage_run, or has yet to meet. */
void storage_note_trouble(struct storage *storage, const struct ibid_error *error);

/* Adds any trouble to the node's health, after the words of `consequence`. */
void storage_report(const struct storage *storage, const char *consequence, struct ibid_report *report);

/* Frees its buffers. */
void storage_job_clear(struct storage_job *job);

/* No job may be left. Harmless on one that is only zeroed. */
void storage_close(struct storage *storage);

#endif
