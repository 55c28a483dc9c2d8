/* All the spaces that a node holds, and its key. Any thread may call these. A space lasts as long as the
 * library. */
#ifndef FILES_STORE_LIBRARY_H
#define FILES_STORE_LIBRARY_H

#include "space.h"

struct library {
    char *folder;
    struct own_key own;
    pthread_mutex_t lock;
    struct ibid_list spaces;
    size_t count;
};

/* Blocks. The library must be closed even after a failure. */
bool library_open(struct library *library, const char *state_dir, struct ibid_error *error);
void library_close(struct library *library);

/* NULL if it is not held. */
struct space *library_find(struct library *library, const struct digest *id);

/* The space of this name in which `reader` can read something: the node's own, or else the first other. With
 * no reader, any. */
struct space *library_find_named(struct library *library, const char *name, const struct account *reader);

/* Makes it if it is new. Returns NULL with `error` set on failure. */
struct space *library_get(struct library *library, const struct account *owner, const char *name,
                          struct ibid_error *error);

bool folder_name_check(struct ibid_span name, struct ibid_error *error);

#endif
