/* The files of a store. A database is built in new/ and then renamed to data/, so whatever data/ lacks was
 * lost. Each int is a status, as in database.h. */
#ifndef BDB_FOLDER_H
#define BDB_FOLDER_H

#include <ibid/log.h>

/* A status beside Berkeley DB's: a later version of ibid wrote data/. */
enum { FOLDER_TOO_NEW = -2 };

struct folder {
    char *path;
    char *data;
    char *draft;
    char *damaged;
    int lock;
};

/* Keeps every other user out until folder_release, which is due even after a failure. */
bool folder_claim(struct folder *folder, const char *path, struct ibid_error *error);
void folder_release(struct folder *folder);

bool folder_lacks_data(const struct folder *folder);

/* Reads the format of data/, and changes nothing. */
int folder_check_format(const struct folder *folder);

/* Makes new/ afresh, holding only the format. */
int folder_begin_draft(const struct folder *folder);

/* Renames new/ to data/. If there was a data/, it replaces damaged/. */
int folder_adopt_draft(const struct folder *folder);

/* Exchanges new/ and data/ in one step. */
int folder_swap_draft(const struct folder *folder);

/* Removes new/, if it is there. */
int folder_drop_draft(const struct folder *folder);

/* In bytes, or 0 if that cannot be told: the B-tree's file in data/, and what the disk has left. */
uint64_t folder_tree_size(const struct folder *folder);
uint64_t folder_free_space(const struct folder *folder);

#endif
