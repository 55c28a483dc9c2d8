/* The two ways in which a folder crosses a link. Both are for a job. */
#ifndef FILES_SYNC_H
#define FILES_SYNC_H

#include "place.h"
#include "publish.h"

struct pull {
    const char *peer;
    const char *name;
    const struct account *owner; /* NULL to ask the peer whose folder it is */
    struct readers writers;      /* the owners that are acceptable */
    bool follows;                /* wants a wave when the peer's folders change */
    uint64_t rate;
    struct placement placement;

    /* What came of it. */
    bool is_absent; /* the peer has nothing of that name that this node may read */
    bool is_news;
    uint64_t bytes;
};

/* Reconciles, fetches what is lacking, and places the files. */
bool pull(struct job *job, struct pull *pull, struct ibid_error *error);

/* Publishes, with the peer among the readers, and offers the folder. Succeeds only once the peer has said
 * that it holds all of it durably, as published here or later. `rate` is for the peer to keep to. */
bool push(struct job *job, const char *peer, struct publication *publication, uint64_t rate,
          struct ibid_error *error);

#endif
