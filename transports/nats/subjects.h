/* The subjects that a link uses. Each message is the sender's id, then one packet.
 *
 *     PREFIX.to.NODE.DIALLER   opens a connection; whatever answers to NODE hears it in one queue group
 *     PREFIX.ID                reaches one link of one process, and carries all the rest */
#ifndef IBID_NATS_SUBJECTS_H
#define IBID_NATS_SUBJECTS_H

#include <ibid/span.h>

enum { ID_SIZE = 6, SUBJECT_SIZE = 256 };

#define QUEUE_GROUP "ibid"

struct subject {
    char text[SUBJECT_SIZE];
};

struct subjects {
    char id[ID_SIZE]; /* random, and kept from server to server so that connections outlive a move */
    struct subject own;
    struct subject opening; /* ours */
    struct subject dialled; /* the peer's opening subject; empty if the link only waits */
};

/* `peer` may be NULL. */
void subjects_init(struct subjects *subjects, const char *prefix, const char *node, const char *peer);

/* The own subject of whoever has the ID_SIZE bytes at `id`. */
struct subject subject_of_id(const char *prefix, const char *id);

#endif
