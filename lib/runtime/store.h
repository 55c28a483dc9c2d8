/* An open store, whose calls are queued and made away from the loop, one at a time. */
#ifndef RUNTIME_STORE_H
#define RUNTIME_STORE_H

#include <ibid/buffer.h>
#include <ibid/loop.h>
#include <ibid/store.h>

struct store {
    struct ibid_loop *loop;
    const struct ibid_store *plugin;
    void *state;
    struct ibid_list jobs; /* the first is running */
};

/* Keep it inside its owner until `done`. */
struct store_job {
    void (*run)(struct store_job *job, const struct store *store); /* off the loop; may call the plugin */
    void (*done)(struct store_job *job);
    struct ibid_list link;
};

/* Set `loop` first. Blocks, so it is for start-up. The store lives in a folder of the plugin's name under
 * `state_dir`. */
bool store_open(struct store *store, const struct ibid_store *plugin, const void *settings,
                const char *state_dir, struct ibid_error *error);

void store_submit(struct store *store, struct store_job *job);

/* Adds the value of `key`, if there is one, to `value`. Blocks, and no other call may be under way. */
bool store_get(const struct store *store, struct ibid_span key, struct ibid_buffer *value,
               struct ibid_error *error);
/* No job may be left. Harmless on a store that is only zeroed. */
void store_close(struct store *store);

#endif
