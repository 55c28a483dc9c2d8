/* The system calls that Berkeley DB makes, replaced for the whole process as the plugin loads. */
#ifndef BDB_SYSTEM_H
#define BDB_SYSTEM_H

#include "overlay.h"

enum { PAGE_BYTES = 4096 };

/* What those calls must know of the call into Berkeley DB that this thread is making. */
extern _Thread_local struct system_context {
    struct overlay *overlay; /* may be NULL */
    bool recovering;
    int write_error; /* the errno of the last write that failed, which Berkeley DB may report as another */
} system_context;

/* Makes its list of names outlast a power cut. Returns 0 or an errno. */
int sync_directory(const char *path);

#endif
