/* Collapses identical reads. The first goes ahead as leader, and those that come before its reply begins wait
 * and get a copy. On a `via` pipeline that spares the link, and on an `origin` pipeline the origin.
 *
 * A reply that is slow to begin may be a long poll's, which hands out a job or a message once. It is not
 * shared, and for a while that read is not collapsed at all.
 *
 * Probes wait here too, but then go one at a time, each for an answer of its own. */
#ifndef COLLAPSE_COLLAPSE_H
#define COLLAPSE_COLLAPSE_H

#include <ibid/table.h>
#include <ibid/port.h>

struct passage;

enum { REMEMBERED_UNSHARED = 1024 };

/* A zeroed one is ready, but `seed` should be random. */
struct gate {
    struct ibid_table groups;
    uint64_t seed;
    uint64_t writes; /* completed so far */
    struct unshared {
        uint64_t hash;
        uint64_t until;
    } unshared[REMEMBERED_UNSHARED]; /* reads whose replies were lately for one caller only, by hash */
};

/* A passage's place at the gate. A zeroed one is nowhere. */
struct seat {
    struct group *group;
    struct ibid_list in_group; /* of a waiter */
    struct ibid_timer patience;
};

/* Takes a read with no body: sends it on as a leader, has it wait, or refuses it. */
void gate_enter(struct gate *gate, struct passage *passage, const struct ibid_head *request);

/* Closes every group to newcomers, so that whoever wrote can read what they wrote. */
void gate_note_write(struct gate *gate);

/* Any passage reports its reply with these; they matter only for a leader. */
void gate_reply_head(struct passage *passage, const struct ibid_head *reply);
void gate_reply_data(struct passage *passage, struct ibid_span data);
void gate_reply_end(struct passage *passage, struct ibid_span trailers);
/* Its exchange with the route is over. */
void gate_finish(struct passage *passage, const struct ibid_fault *fault);

/* Whether others wait for this passage's reply. */
bool gate_is_awaited(const struct passage *passage);

/* The passage's asker has gone, so it waits no longer. */
void gate_leave(struct passage *passage);

#endif
