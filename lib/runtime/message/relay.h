/* Two ports back to back, for whatever stands in the middle of an exchange. The functions are port events
 * that pass on what comes, with its backpressure. The owner sees to the heads, and to `closed`. */
#ifndef RUNTIME_MESSAGE_RELAY_H
#define RUNTIME_MESSAGE_RELAY_H

#include <ibid/port.h>

/* Keep it inside its owner. */
struct relay {
    struct ibid_port near;        /* faces the asker */
    struct ibid_port far;         /* faces the answerer */
    bool near_joined, far_joined; /* each until its `closed` */
};

/* Whether the owner must still be kept. */
static inline bool relay_is_joined(const struct relay *relay)
{
    return relay->near_joined || relay->far_joined;
}

void relay_request_data(struct ibid_port *near, struct ibid_span data);
void relay_near_resumed(struct ibid_port *near);

void relay_reply_data(struct ibid_port *far, struct ibid_span data);
void relay_reply_end(struct ibid_port *far, struct ibid_span trailers);
void relay_far_resumed(struct ibid_port *far);

#endif
