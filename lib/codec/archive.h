/* Writes a pool's references behind to the store, and brings them back at start-up. A store that fails
 * costs a warning and a colder restart, nothing more.
 *
 * Flash wears out, so each batch is followed by a pause that keeps the writes to an hourly rate. What is
 * still unwritten at shutdown is written then. */
#ifndef CODEC_ARCHIVE_H
#define CODEC_ARCHIVE_H

#include "codec/references.h"
#include "runtime/runtime.h"

struct archive_pace {
    uint64_t write_after;
    uint64_t hourly_writes; /* bytes */
};

struct archive {
    struct reference_pool pool;
    struct store *store;
    struct archive_pace pace;
    struct ibid_timer timer;
    uint64_t rested_at; /* when the pause after the last batch ends */
    uint64_t last_number;
    bool hurried;
    bool writing;
    bool failing;
};

/* Where the references of a stored peer belong. */
typedef struct references *archive_home(void *context, const char *peer, enum role role);

void archive_init(struct archive *archive, struct store *store, const struct handler_list *handlers,
                  size_t limit, struct archive_pace pace);

/* Blocks, so it is for start-up. Records that `keyring` cannot open are removed. */
void archive_restore(struct archive *archive, const struct keyring *keyring, archive_home *home,
                     void *context);

/* Writes all that has changed without any wait, from now on. */
void archive_hurry(struct archive *archive);

/* Whether everything has been written, or has failed to be. */
bool archive_is_idle(const struct archive *archive);

/* It must not be writing. */
void archive_destroy(struct archive *archive);

#endif
