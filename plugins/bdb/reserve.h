/* Disk space that a store holds back in an empty file. Berkeley DB needs room even to remove a record, so the
 * store gives this up for the length of such a call when the disk is full. */
#ifndef BDB_RESERVE_H
#define BDB_RESERVE_H

#include <stdbool.h>

struct reserve {
    const char *folder;
    char *path;
    bool exists; /* false for a store that has none */
    bool is_whole;
};

/* `folder` must outlast it. */
void reserve_init(struct reserve *reserve, const char *folder);
void reserve_free(struct reserve *reserve);

/* Gives the store a reserve, unless that would take over half of what is free. */
void reserve_create(struct reserve *reserve);

/* Takes as much of its size as the disk has. False if the disk is too full for all of it. */
bool reserve_fill(struct reserve *reserve);

/* Leaves the space to the disk until the next reserve_fill. */
void reserve_release(struct reserve *reserve);

/* The same but for a quarter, for a call that may fail and leave the space taken. */
void reserve_release_most(struct reserve *reserve);

#endif
