/* One queue's writes, as they lie in memory and on disk. Only a write's particulars are in memory. */
#ifndef QUEUE_QUEUE_H
#define QUEUE_QUEUE_H

#include "queues.h"
#include "runtime/runtime.h"
#include "vault.h"

#include <time.h>

enum shelf { WAITING, REJECTED, SHELVES };

/* What a record has in clear. Its request follows, encrypted. */
struct label {
    /* Random, and new in each run of the node, so that no wiped or restored state uses a number twice. */
    uint64_t series;
    time_t time;     /* when it was accepted, or rejected */
    unsigned status; /* with which it was rejected; 0 if it could not be read */
};

struct write {
    struct ibid_list on_shelf;
    uint64_t number;
    struct label label;
    uint32_t size;
    enum shelf stored_on; /* a rejected write is still stored as waiting if the disk failed to record that */
    enum { IDLE, FLYING, AT_DISK } state; /* only an idle one may be freed by another hand */
    struct client *client;                /* who waits for its reply, or NULL */
    char *summary;                        /* of a rejected one: "METHOD PATH" */
};

struct pile {
    struct ibid_list writes; /* oldest first */
    size_t count;
    uint64_t bytes;
};

struct queue {
    struct queues *queues;
    struct ibid_list in_queues;
    char *name;
    uint64_t series;
    uint64_t last_number;
    struct pile piles[SHELVES];

    struct ibid_list clients;
    uint64_t arriving; /* bytes of writes that have yet to end */

    struct ibid_list flights;
    size_t unanswered;
    bool halted;      /* a flight failed, and the others are awaited */
    bool cautious;    /* one goes at a time until there is an answer */
    unsigned strikes; /* attempts that the first write has used up */
    bool struck_last; /* the pause is for one of those */
    uint64_t pause;
    struct ibid_timer retry;

    /* For status. */
    uint64_t delivered, refused, lost;
    char *last_error;
};

struct queues {
    struct depot depot;
    struct router *router;
    struct peer_watcher watcher;
    struct ibid_list all;
    struct vault vault;
    uint8_t key[KEY_SIZE];
    bool open;           /* the store has been read, and has its key */
    bool is_known_empty; /* though it is not open */
    bool was_damaged;
    bool stopping;
    struct usher *usher;
};

#define DAMAGE_NOTICE "the queues' store was damaged or deleted, so any writes that it held are not delivered"

struct queue *queue_find(const struct queues *queues, struct ibid_span name);
/* Makes the queue if it is new. */
struct queue *queue_get(struct queues *queues, struct ibid_span name);
void queue_free(struct queue *queue);

/* In the present config; NULL if none has this queue any more. */
const struct pipeline_config *queue_pipeline(const struct queue *queue);

/* What counts against `max`. The rejected do, so that none need ever be thrown away. */
uint64_t queue_bytes(const struct queue *queue);

/* Keeps the words for status, and logs them if they are news. */
void queue_complain(struct queue *queue, enum ibid_level level, const char *format, ...) IBID_PRINTF(3, 4);

/* These two change only memory. */
struct write *write_add(struct queue *queue, enum shelf shelf, uint64_t number, struct label label,
                        size_t size);
void write_forget(struct queue *queue, enum shelf shelf, struct write *write);

/* From memory and from disk. */
void write_remove(struct queue *queue, enum shelf shelf, struct write *write);

/* `failure` is NULL, or why the disk has not recorded the move. */
typedef void write_moved(struct queue *queue, void *context, const char *failure);

/* Moves a write among the rejected, which holds in memory even after a failure. Or moves a rejected one to
 * the end of the queue, under a new number but with its old Idempotency-Key. `done` may be NULL. */
void write_move(struct queue *queue, enum shelf from, enum shelf to, struct write *write, unsigned status,
                write_moved *done, void *context);

/* Records the rejections that the disk failed to. */
void queue_record_rejections(struct queue *queue);

#endif
