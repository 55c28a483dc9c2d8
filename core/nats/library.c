#include "library.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

enum { EXIT_PATIENCE_MS = 500 };

static atomic_uint holds;

/* Once closed, the library makes no more callbacks, so those are awaited first. */
static void close_library(int status, void *unused)
{
    (void)unused;
    for (int waited = 0; holds && waited < EXIT_PATIENCE_MS; waited++)
        nats_Sleep(1);
    /* Closing waits for the library's threads. It is then opened again, since the exit handler of a closed
     * library frees a list that OpenSSL goes on to free too. */
    if (!holds && nats_CloseAndWait(EXIT_PATIENCE_MS) == NATS_OK && nats_Open(-1) == NATS_OK)
        return;
    /* A thread that is still in the library would crash if it woke while OpenSSL was being torn down. */
    ibid_log(IBID_INFO, "nats: not waiting for a server that does not answer");
    fflush(NULL);
    _Exit(status);
}

static void open_library(void)
{
    if (nats_Open(-1) == NATS_OK)
        on_exit(close_library, NULL);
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
