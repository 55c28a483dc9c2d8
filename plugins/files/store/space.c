#include "space.h"

#include "../format/wire.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Less than this is not worth rewriting a log for. */
enum { LEAST_TO_RECLAIM = 1 << 20 };

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, SHORT_ID_SIZE);
}

static int compare_paths(const void *first, const void *second)
{
    const struct ibid_span a = ((const struct version *)first)->record.path;
    const struct ibid_span b = ((const struct version *)second)->record.path;

    return a.size != b.size ? (a.size < b.size ? -1 : 1) : memcmp(a.data, b.data, a.size);
}

static void *find(void *const *tree, const void *key, int (*compare)(const void *, const void *))
{
    void *const *node = tfind(key, tree, compare);
    return node ? *node : NULL;
}

static void keep(void *item)
{
    (void)item;
}

static void describe(const struct account *owner, const char *name, struct ibid_buffer *out)
{
    put_bytes(out, owner, sizeof *owner);
    ibid_buffer_add(out, ibid_span_of(name));
}

struct digest space_id(const struct account *owner, const char *name)
{
    struct ibid_buffer description = {0};

    describe(owner, name, &description);
    const struct digest id = digest_of(ibid_buffer_span(&description));
    ibid_buffer_free(&description);
    return id;
}

static bool write_description(const struct space *space, struct log *log, struct ibid_error *error)
{
    struct ibid_buffer description = {0};

    describe(&space->owner, space->name, &description);
    const bool written = log_add(log, ENTRY_SPACE, ibid_buffer_span(&description),
                                 &(struct extent){.digest = space->id}, error);
    ibid_buffer_free(&description);
    return written;
}

struct version *space_version(const struct space *space, struct ibid_span path)
{
    return find(&space->by_path, &(struct version){.record.path = path}, compare_paths);
}

static void index_chunk(void **tree, const struct extent *extent)
{
    struct extent *copy = find(tree, extent, compare_ids);

    if (!copy)
        copy = ibid_alloc(sizeof *copy);
    *copy = *extent;
    ibid_allocated(tsearch(copy, tree, compare_ids));
}

/* NULL if the record is not the newest of its path. Equal times go to the greater digest, at every node
 * alike. */
static struct version *version_if_newest(const struct space *space, const struct extent *extent,
                                         struct ibid_span bytes)
{
    struct version *version = ibid_alloc(sizeof *version + bytes.size);

    version->extent = *extent;
    memcpy(version->bytes, bytes.data, bytes.size);
    if (record_read(ibid_span(version->bytes, bytes.size), &version->record) &&
        !find(&space->by_id, version, compare_ids)) {
        const struct version *old = space_version(space, version->record.path);
        if (!old || version->record.signed_at > old->record.signed_at ||
            (version->record.signed_at == old->record.signed_at &&
             memcmp(&extent->digest, &old->extent.digest, DIGEST_SIZE) > 0))
            return version;
    }
    free(version);
    return NULL;
}

static void index_version(struct space *space, struct version *version)
{
    struct version *old = space_version(space, version->record.path);

    if (old) {
        version->seen = old->seen;
        tdelete(old, &space->by_path, compare_paths);
        tdelete(old, &space->by_id, compare_ids);
        ibid_list_remove(&old->link);
        free(old);
    }
    ibid_allocated(tsearch(version, &space->by_path, compare_paths));
    ibid_allocated(tsearch(version, &space->by_id, compare_ids));
    ibid_list_append(&space->versions, &version->link);
    space->changes++;
    if (space->latest < version->record.signed_at)
        space->latest = version->record.signed_at;
}

static void load(void *context, enum entry_kind kind, const struct extent *extent, struct ibid_span bytes)
{
    struct space *space = context;
    struct version *version = kind == ENTRY_RECORD ? version_if_newest(space, extent, bytes) : NULL;

    if (version) {
        index_version(space, version);
    } else if (kind == ENTRY_CHUNK) {
        index_chunk(&space->chunks, extent);
    } else if (kind == ENTRY_SPACE && bytes.size > ACCOUNT_SIZE) {
        space->id = extent->digest;
        memcpy(&space->owner, bytes.data, ACCOUNT_SIZE);
        snprintf(space->name, sizeof space->name, "%.*s",
                 IBID_SPAN_ARGS(ibid_span_after(bytes, ACCOUNT_SIZE)));
    }
}

struct space *space_open(const char *path, const struct account *owner, const char *name,
                         struct ibid_error *error)
{
    struct space *space = ibid_alloc(sizeof *space);

    ibid_list_init(&space->versions);
    pthread_mutex_init(&space->lock, NULL);
    bool opened = log_open(&space->log, path, load, space, error);
    if (opened && !space->name[0] && owner) {
        space->id = space_id(owner, name);
        space->owner = *owner;
        snprintf(space->name, sizeof space->name, "%s", name);
        opened = write_description(space, &space->log, error);
    } else if (opened && !space->name[0]) {
        opened = ibid_fail(error, "%s does not say which folder it is", path);
    }
    if (opened)
        return space;
    space_close(space);
    return NULL;
}

void space_close(struct space *space)
{
    tdestroy(space->by_id, keep);
    tdestroy(space->by_path, free);
    tdestroy(space->chunks, free);
    for (size_t i = 0; i < CACHED_VIEWS; i++) {
        ibid_buffer_free(&space->views[i].key);
        set_free(&space->views[i].set);
    }
    log_close(&space->log);
    pthread_mutex_destroy(&space->lock);
    free(space);
}

bool space_read_record(const struct space *space, struct ibid_span bytes, struct record *record)
{
    return record_read(bytes, record) && digests_equal(&record->space, &space->id) &&
           record_is_signed_by(bytes, &space->owner);
}

bool space_claim(struct space *space)
{
    return !atomic_exchange(&space->claimed, true);
}

void space_release(struct space *space)
{
    space->claimed = false;
}

/* A view's reader may forget a damaged chunk, so even the claim's holder looks chunks up under the lock. */
static bool locate(struct space *space, const struct chunk *chunk, struct extent *extent)
{
    pthread_mutex_lock(&space->lock);
    const struct extent *found = find(&space->chunks, &chunk->digest, compare_ids);
    const bool is_it =
        found && digests_equal(&found->digest, &chunk->digest) && found->size == chunk_size(chunk);
    if (is_it)
        *extent = *found;
    pthread_mutex_unlock(&space->lock);
    return is_it;
}

bool space_has_chunk(struct space *space, const struct chunk *chunk)
{
    struct extent extent;
    return locate(space, chunk, &extent);
}

bool space_has_content(struct space *space, const struct record *record)
{
    for (size_t i = 0; i < record->chunk_count; i++)
        if (!space_has_chunk(space, &record->chunks[i]))
            return false;
    return true;
}

bool space_add_chunk(struct space *space, const struct chunk *chunk, struct ibid_span bytes,
                     struct ibid_error *error)
{
    struct extent extent = {.digest = chunk->digest};

    if (space_has_chunk(space, chunk))
        return true;
    if (!log_add(&space->log, ENTRY_CHUNK, bytes, &extent, error))
        return false;
    pthread_mutex_lock(&space->lock);
    index_chunk(&space->chunks, &extent);
    pthread_mutex_unlock(&space->lock);
    return true;
}

bool space_add_record(struct space *space, struct ibid_span bytes, struct ibid_error *error)
{
    if (!record_read(bytes, &(struct record){0}))
        return ibid_fail(error, "its record is malformed, or past a limit");
    struct version *version = version_if_newest(space, &(struct extent){.digest = digest_of(bytes)}, bytes);
    if (!version)
        return true;
    if (!log_add(&space->log, ENTRY_RECORD, bytes, &version->extent, error)) {
        free(version);
        return false;
    }
    pthread_mutex_lock(&space->lock);
    index_version(space, version);
    pthread_mutex_unlock(&space->lock);
    return true;
}

bool space_sign(struct space *space, struct record record, uint64_t after, const struct own_key *owner,
                struct ibid_error *error)
{
    struct ibid_buffer bytes = {0};
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    record.space = space->id;
    record.signed_at = MAX((uint64_t)MAX(now.tv_sec, 0) * 1000 + (uint64_t)now.tv_nsec / 1000000,
                           MAX(space->latest, after) + 1);
    record_write(&record, owner, &bytes);
    const bool added = space_add_record(space, ibid_buffer_span(&bytes), error);
    ibid_buffer_free(&bytes);
    return added;
}

bool space_outdate(struct space *space, struct ibid_span forgotten, const struct own_key *owner,
                   struct ibid_error *error)
{
    struct version *winner =
        version_if_newest(space, &(struct extent){.digest = digest_of(forgotten)}, forgotten);
    const struct version *present = winner ? space_version(space, winner->record.path) : NULL;
    const bool outdated =
        !present || space_sign(space, present->record, winner->record.signed_at, owner, error);

    free(winner);
    return outdated;
}

/* With the lock held. */
static bool read_chunk(struct space *space, const void *id, struct ibid_buffer *out)
{
    struct extent *extent = find(&space->chunks, id, compare_ids);

    if (!extent || log_read(&space->log, extent, out))
        return extent != NULL;
    ibid_log(IBID_WARNING, "a chunk in %s is damaged; publishing or pulling %s again will mend it",
             space->log.path, space->name);
    tdelete(extent, &space->chunks, compare_ids);
    free(extent);
    return false;
}

bool space_read_chunk(struct space *space, const struct chunk *chunk, struct ibid_buffer *out)
{
    if (!space_has_chunk(space, chunk))
        return false;
    pthread_mutex_lock(&space->lock);
    const bool read = read_chunk(space, &chunk->digest, out);
    pthread_mutex_unlock(&space->lock);
    return read;
}

/* What the log would take if it held only what the newest records need. A shared chunk counts each time. */
static uint64_t live_size(const struct space *space)
{
    uint64_t size = 0;

    IBID_LIST_EACH (version, &space->versions, struct version, link)
        size +=
            version->extent.size + version->record.size + (version->record.chunk_count + 1) * ENTRY_OVERHEAD;
    return size;
}

static bool copy_version(struct space *space, const struct version *version, struct log *successor,
                         void **chunks, struct ibid_error *error)
{
    struct ibid_buffer bytes = {0};
    bool copied = true;

    for (size_t i = 0; copied && i < version->record.chunk_count; i++, bytes.size = 0) {
        struct extent extent = {.digest = version->record.chunks[i].digest};
        if (find(chunks, &extent, compare_ids) ||
            !space_read_chunk(space, &version->record.chunks[i], &bytes))
            continue;
        copied = log_add(successor, ENTRY_CHUNK, ibid_buffer_span(&bytes), &extent, error);
        index_chunk(chunks, &extent);
    }
    ibid_buffer_free(&bytes);
    return copied && log_add(successor, ENTRY_RECORD, ibid_span(version->bytes, version->extent.size),
                             &(struct extent){.digest = version->extent.digest}, error);
}

static bool rewrite(struct space *space, struct ibid_error *error)
{
    struct log successor;
    void *chunks = NULL;
    bool complete =
        log_begin_successor(&space->log, &successor, error) && write_description(space, &successor, error);

    IBID_LIST_EACH (version, &space->versions, struct version, link)
        complete = complete && copy_version(space, version, &successor, &chunks, error);
    pthread_mutex_lock(&space->lock);
    complete = log_end_successor(&space->log, &successor, complete, error);
    tdestroy(complete ? space->chunks : chunks, free);
    if (complete)
        space->chunks = chunks;
    pthread_mutex_unlock(&space->lock);
    return complete;
}

bool space_save(struct space *space, bool always, uint64_t *reclaimed, struct ibid_error *error)
{
    const uint64_t size = space->log.size;

    *reclaimed = 0;
    if (!log_sync(&space->log, error))
        return false;
    if (!always && size < 2 * live_size(space) + LEAST_TO_RECLAIM)
        return true;
    if (rewrite(space, error))
        *reclaimed = size - space->log.size;
    else if (always)
        return false;
    else
        ibid_log(IBID_WARNING, "cannot reclaim the space of old versions: %s", error->text);
    return true;
}

static bool is_in_scope(struct ibid_span path, const struct scope *scope)
{
    const size_t size = scope->node.size;

    if (ibid_span_equal(path, scope->node))
        return true;
    if (scope->depth == DEPTH_EXACT || path.size <= size ||
        (size && (path.data[size] != '/' || memcmp(path.data, scope->node.data, size) != 0)))
        return false;
    const struct ibid_span below = ibid_span_after(path, size ? size + 1 : 0);
    return scope->depth == DEPTH_SUBTREE || !memchr(below.data, '/', below.size);
}

static void fill_view(const struct space *space, const struct scope *scope, const struct account *reader,
                      struct set *set)
{
    const bool is_owner = reader && accounts_equal(reader, &space->owner);

    set_free(set);
    IBID_LIST_EACH (version, &space->versions, struct version, link) {
        const struct record *record = &version->record;
        if (!(is_owner || readers_include(&record->readers, reader)) || !is_in_scope(record->path, scope))
            continue;
        set_add(set, record->signed_at, &version->extent.digest);
        for (size_t i = 0; i < record->chunk_count; i++)
            set_add(set, 0, &record->chunks[i].digest);
    }
    set_seal(set);
}

const struct set *space_lock_view(struct space *space, const struct scope *scope,
                                  const struct account *reader)
{
    static const struct set nothing;
    struct ibid_buffer key = {0};
    struct view *view = NULL;

    if (!space)
        return &nothing;
    put_number(&key, scope->depth);
    put_text(&key, scope->node);
    put_bytes(&key, reader, reader ? sizeof *reader : 0);
    pthread_mutex_lock(&space->lock);
    for (size_t i = 0; i < CACHED_VIEWS; i++)
        if (ibid_span_equal(ibid_buffer_span(&space->views[i].key), ibid_buffer_span(&key)))
            view = &space->views[i];
    const bool is_current = view && view->changes == space->changes;
    if (!view)
        view = &space->views[space->next_view++ % CACHED_VIEWS];
    if (!is_current)
        fill_view(space, scope, reader, &view->set);
    ibid_buffer_free(&view->key);
    view->key = key;
    view->changes = space->changes;
    return &view->set;
}

void space_unlock_view(struct space *space)
{
    if (space)
        pthread_mutex_unlock(&space->lock);
}

static bool view_has(const struct set *view, uint64_t time, const uint8_t id[SHORT_ID_SIZE])
{
    struct bound bound = {.time = time, .size = CID_PREFIX_SIZE + SHORT_ID_SIZE, .cid = CID_PREFIX};

    memcpy(bound.cid + CID_PREFIX_SIZE, id, SHORT_ID_SIZE);
    const size_t rank = set_rank(view, &bound);
    return rank < view->count && view->items[rank].time == time &&
           compare_ids(&view->items[rank].digest, id) == 0;
}

bool space_read_blob(struct space *space, const struct set *view, const uint8_t id[SHORT_ID_SIZE],
                     struct ibid_buffer *out)
{
    if (!space)
        return false;
    const struct version *version = find(&space->by_id, id, compare_ids);
    if (version && view_has(view, version->record.signed_at, id)) {
        put_bytes(out, version->bytes, version->extent.size);
        return true;
    }
    return view_has(view, 0, id) && read_chunk(space, id, out);
}
