/* What this node has put in a directory or read from it, so that it can tell what was changed there since. */
#ifndef FILES_STORE_FILE_INDEX_H
#define FILES_STORE_FILE_INDEX_H

#include "../format/record.h"

#include <ibid/map.h>
#include <sys/stat.h>

/* Enough of a file's status to show that it has been written to. */
struct stamp {
    uint64_t size, seconds, nanoseconds;
};

/* One is written before its file is moved into place, when that may still be the one before, and one after.
 */
struct note {
    struct digest content; /* its record_content_id */
    struct stamp stamp;
    struct stamp stamp_before; /* or, once it is placed, its change_stamp_of */
    bool is_placed;
};

/* So many changes are as much as one save should have. */
enum { FILE_INDEX_BATCH = 2048 };

/* Set the first three, and zero the rest. */
struct file_index {
    struct ibid_map *map;
    struct digest id; /* of the space and the directory */
    const char *directory;

    struct ibid_buffer unsaved; /* texts: a key, a value, a key... */
    size_t unsaved_count;
    bool has_failed;
    struct ibid_error failure;
};

/* `directory` is "" for the index of what is published. */
struct digest file_index_id(const struct digest *space, const char *directory);

/* Drops what was not saved. */
void file_index_close(struct file_index *index);

/* Gives the last note that was saved. False if there is none, or if it cannot be read, in which case the next
 * save fails. */
bool file_index_find(struct file_index *index, struct ibid_span path, struct note *note);

/* A NULL note forgets the path. */
void file_index_set(struct file_index *index, struct ibid_span path, const struct note *note);

/* A path may have a number in place of a note. 0 stands for none. */
uint64_t file_index_find_number(struct file_index *index, struct ibid_span path);
void file_index_set_number(struct file_index *index, struct ibid_span path, uint64_t number);

/* Makes durable what was set. For want of room, it forgets other directories that no longer exist. */
bool file_index_save(struct file_index *index, struct ibid_error *error);

static inline struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){(uint64_t)status->st_size, (uint64_t)status->st_mtim.tv_sec,
                          (uint64_t)status->st_mtim.tv_nsec};
}

/* Shows a write after which the time was set back. It is no file's stamp_of. */
static inline struct stamp change_stamp_of(const struct stat *status)
{
    return (struct stamp){UINT64_MAX, (uint64_t)status->st_ctim.tv_sec, (uint64_t)status->st_ctim.tv_nsec};
}

static inline struct stamp stamp_of_record(const struct record *record)
{
    return (struct stamp){record->size, (uint64_t)record->modified.tv_sec,
                          (uint64_t)record->modified.tv_nsec};
}

static inline bool stamps_equal(struct stamp a, struct stamp b)
{
    return a.size == b.size && a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}

#endif
