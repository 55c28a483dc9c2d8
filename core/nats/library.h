/* The library's life in this process: opened on first use, and left open. */
#ifndef IBID_NATS_LIBRARY_H
#define IBID_NATS_LIBRARY_H

#include <ibid/log.h>
#include <nats/nats.h>

/* Exit waits briefly for every hold to be released, so that last packets are sent. Any thread may release. */
void library_hold(void);
void library_release(void);

/* Explains a status that the library has just returned on this thread. Returns whether it is NATS_OK. */
bool library_succeeded(natsStatus status, struct ibid_error *error);

#endif
