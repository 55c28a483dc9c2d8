/* The asker's port of an exchange whose reply is wanted whole. */
#ifndef FOSSIL_SERVICE_CALL_H
#define FOSSIL_SERVICE_CALL_H

#include <ibid/port.h>

/* Keep it inside its owner. It may be used again from `over` on. */
struct call {
    struct ibid_port port;

    /* Gets a whole reply, or else a fault. All are borrowed for the call, which must not free the owner. */
    void (*over)(struct call *call, const struct ibid_head *head, struct ibid_span body,
                 const struct ibid_fault *fault);

    size_t *size_so_far; /* follows the size of the body */

    /* Private. */
    struct ibid_head *head;
    struct ibid_buffer body;
    bool is_whole;
};

/* The status of the fault when a reply is past the limit for a message. */
enum { STATUS_TOO_LARGE = 413 };

/* Gives the port, ready to be joined. */
struct ibid_port *call_port(struct call *call);

#endif
