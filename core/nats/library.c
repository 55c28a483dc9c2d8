#include "library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <threads.h>

enum { EXIT_PATIENCE_MS = 500 };

static atomic_uint holds;

/* The library is never closed: that joins its threads, with no limit on the wait. They end with the process.
 */
static void await_holders(void)
{
    for (int waited = 0; holds && waited < EXIT_PATIENCE_MS; waited++)
        nats_Sleep(1);
}

static void open_library(void)
{
    if (nats_Open(-1) == NATS_OK)
        atexit(await_holders);
}

void library_hold(void)
{
    static once_flag once = ONCE_FLAG_INIT;

    call_once(&once, open_library);
    holds++;
}

void library_release(void)
{
    holds--;
}

bool library_succeeded(natsStatus status, struct ibid_error *error)
{
    if (status == NATS_OK)
        return true;

    natsStatus latest = NATS_OK;
    const char *detail = nats_GetLastError(&latest);
    if (latest != status || !detail)
        return ibid_fail(error, "%s", natsStatus_GetText(status));
    /* It begins with a place in the library's source, as "(conn.c:123): ". */
    const char *place_end = strstr(detail, "): ");
    return ibid_fail(error, "%s", place_end ? place_end + strlen("): ") : detail);
}
