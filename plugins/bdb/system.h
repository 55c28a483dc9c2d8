/* The system calls that Berkeley DB makes, replaced for the whole process as the plugin loads. */
#ifndef BDB_SYSTEM_H
#define BDB_SYSTEM_H

#include "overlay.h"

enum { PAGE_BYTES = 4096 };

/* What those calls must know of the call into Berkeley DB that this thread is making.
 *
 * Berkeley DB can crash in undoing a transaction on a disk that fails, so it is never told of a failed write.
 * That write and all later ones go to memory, which leaves the files as a crash would have. Whoever called it
 * must look at `write_error`, and if that is set, close every database and call system_forget_failure. */
extern _Thread_local struct system_context {
    struct overlay *overlay; /* of a database that is open for reading alone, or NULL */
    bool recovering;
    int write_error;          /* 0, or the errno of the first write that failed */
    struct overlay *diverted; /* takes the writes from then on */
} system_context;

/* Sends all writes to memory though none has failed. The same is then due. */
void system_divert_writes(void);

void system_forget_failure(void);

/* Makes its list of names outlast a power cut. Returns 0 or an errno. */
int sync_directory(const char *path);

#endif
