/* The files service's state, and the calls that two such services make of each other. doc/files.md has both.
 */
#ifndef FILES_FILES_H
#define FILES_FILES_H

#include "library.h"

#include <ibid/map.h>
#include <ibid/service.h>

#define SERVICE_NAME "files"

/* A call's first byte. */
enum verb {
    VERB_GREET = 1,
    VERB_RESOLVE,
    VERB_RECONCILE,
    VERB_FETCH,
    VERB_OFFER,
    VERB_WAVE,
    VERB_WITHDRAW,
    VERB_ANEW
};

/* A fetch stops adding blobs once it has this much. */
enum {
    FULL_FETCH = 4 << 20,
    MAX_FETCH_SIZE = FULL_FETCH + MAX_BLOB_SIZE + 16,
    MAX_REPLY_SIZE = MAX_FETCH_SIZE + (1 << 20)
};

enum { STATUS_NOT_GREETED = 401, STATUS_EXHAUSTED = 429 };

/* A peer that has proved its account on its present connection. */
struct acquaintance {
    struct ibid_list link;
    char *peer;
    uint8_t binding[IBID_BINDING_SIZE];
    struct account account;
    bool follows;       /* it wants to hear of changes */
    bool has_forgotten; /* this node's greeting */
};

/* All but the library and the ledgers belongs to the loop. */
struct files {
    struct ibid_node *node;
    struct library library;
    struct ibid_map *ledgers;
    struct ibid_list acquaintances;
    struct ibid_list jobs;
    struct ibid_list folders;
    struct ibid_timer wave;
    struct ibid_timer starting; /* runs only until the loop does */

    struct ibid_http_server *server;
    struct ibid_list inquiries; /* every call to this node that is under way */
    struct ibid_list queue;     /* those that wait for a thread */
    size_t inquiry_count;
    size_t working;
    bool stopped;
};

/* Frees a stopped service once no thread is working for it. */
void files_free_if_unused(struct files *files);

#endif
