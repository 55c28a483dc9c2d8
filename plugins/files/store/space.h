/* One folder's blobs: the newest record of each path, and chunks. A space is named by its owner and its name,
 * and only its owner's records belong in it.
 *
 * One job at a time may change a space, between space_claim and space_release, and reads it freely meanwhile.
 * Any other thread sees it only through a view. */
#ifndef FILES_STORE_SPACE_H
#define FILES_STORE_SPACE_H

#include "../format/record.h"
#include "../reconcile/set.h"
#include "log.h"

#include <ibid/list.h>
#include <ibid/text.h>
#include <pthread.h>
#include <stdatomic.h>

enum { MAX_FOLDER_NAME = IBID_MAX_NAME, CACHED_VIEWS = 4 };

/* The newest record of a path. */
struct version {
    struct extent extent; /* first, so that versions are found by id as chunks are */
    struct ibid_list link;
    struct record record;
    /* For the job that has the claim. */
    bool seen;
    uint64_t source_state; /* of the file when it was last known to match the record, or 0 */
    char bytes[];
};

enum depth { DEPTH_SUBTREE, DEPTH_CHILDREN, DEPTH_EXACT };

/* A zeroed one is the whole space. */
struct scope {
    struct ibid_span node; /* a path inside it */
    enum depth depth;
};

struct space {
    struct ibid_list link;
    struct digest id;
    struct account owner;
    char name[MAX_FOLDER_NAME + 1];

    struct ibid_list versions;
    uint64_t latest; /* of their times */
    uint64_t changes;

    /* What peers have fetched, and how much the last said it still wants. */
    atomic_uint_fast64_t served;
    atomic_uint_fast64_t wanted;

    /* Private. */
    atomic_bool claimed;
    pthread_mutex_t lock;
    struct log log;
    void *by_path, *by_id, *chunks; /* trees of <search.h> */
    struct view {
        struct ibid_buffer key;
        uint64_t changes;
        struct set set;
    } views[CACHED_VIEWS];
    unsigned next_view;
};

struct digest space_id(const struct account *owner, const char *name);

/* Reads the log at `path`. If that is new, `owner` and `name` say what it is; otherwise they may be NULL.
 * Returns NULL with `error` set on failure. */
struct space *space_open(const char *path, const struct account *owner, const char *name,
                         struct ibid_error *error);
void space_close(struct space *space);

/* False unless it is a sound record of this space that its owner signed. */
bool space_read_record(const struct space *space, struct ibid_span bytes, struct record *record);

/* False if another job has it. */
bool space_claim(struct space *space);
void space_release(struct space *space);

/* These need the claim. */
struct version *space_version(const struct space *space, struct ibid_span path);
bool space_has_chunk(struct space *space, const struct chunk *chunk);
bool space_has_content(struct space *space, const struct record *record);
bool space_add_chunk(struct space *space, const struct chunk *chunk, struct ibid_span bytes,
                     struct ibid_error *error);
/* The record must be valid and of this space. One older than what is held is ignored. */
bool space_add_record(struct space *space, struct ibid_span bytes, struct ibid_error *error);
/* Signs it as later than every record held and than `after`, whatever the clock says. */
bool space_sign(struct space *space, struct record record, uint64_t after, const struct own_key *owner,
                struct ibid_error *error);
/* `forgotten` is one of the owner's records that a peer holds. If it would win over the record of its path
 * here, as after a restore from a backup, that one is signed again as later. */
bool space_outdate(struct space *space, struct ibid_span forgotten, const struct own_key *owner,
                   struct ibid_error *error);
/* Adds to `out`. A chunk that is damaged is forgotten, so that it will be got again. */
bool space_read_chunk(struct space *space, const struct chunk *chunk, struct ibid_buffer *out);
/* Makes all durable. Then, if `always` or if most of the log is superseded, rewrites it without that. */
bool space_save(struct space *space, bool always, uint64_t *reclaimed, struct ibid_error *error);

/* The items of the scope that `reader`, who may be NULL, may read. The space holds still until it is
 * unlocked. A NULL space looks just like one with nothing to read. */
const struct set *space_lock_view(struct space *space, const struct scope *scope,
                                  const struct account *reader);
void space_unlock_view(struct space *space);

/* With the view locked: adds the blob with this short id to `out`, if the view has it. */
bool space_read_blob(struct space *space, const struct set *view, const uint8_t id[SHORT_ID_SIZE],
                     struct ibid_buffer *out);

#endif
