/* Lets Berkeley DB recover and read a database on a disk that takes no writes. Its files are opened only for
 * reading, and what it writes to them is kept in memory, where its later reads find it. */
#ifndef BDB_OVERLAY_H
#define BDB_OVERLAY_H

#include <stdbool.h>
#include <sys/types.h>

/* Covers the files in `directory`, which must outlast it. */
struct overlay *overlay_new(const char *directory);
/* Forgets all that was written. Accepts NULL. */
void overlay_free(struct overlay *overlay);

/* These two accept a NULL overlay, which covers nothing. */
bool overlay_covers(const struct overlay *overlay, const char *path);
/* The file behind a descriptor from overlay_open, or NULL for any other. */
struct overlay_file *overlay_find(const struct overlay *overlay, int descriptor);

/* The same, but takes in a file that was opened without the overlay. NULL if that fails. */
struct overlay_file *overlay_adopt(struct overlay *overlay, int descriptor);

/* The rest behave as the system calls do. But a read past the end gives zeros, since Berkeley DB would
 * repeat a short one on the file itself. */
int overlay_open(struct overlay *overlay, const char *path, int flags);
ssize_t overlay_read(const struct overlay_file *file, void *bytes, size_t size, off_t start);
ssize_t overlay_write(struct overlay_file *file, int descriptor, const void *bytes, size_t size);
void overlay_truncate(struct overlay_file *file, off_t size);
off_t overlay_size(const struct overlay_file *file);

#endif
