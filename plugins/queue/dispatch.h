/* Sends a queue's writes, several at a time, and acts on what becomes of each. */
#ifndef QUEUE_DISPATCH_H
#define QUEUE_DISPATCH_H

#include "queue.h"

void dispatch_init(struct queue *queue);

/* Sends what may be sent. Call it whenever the waiting writes change. */
void dispatch(struct queue *queue);

/* The same, cutting short any pause. */
void dispatch_now(struct queue *queue);

/* `peer` is up, which ends a pause that may have been for want of it. */
void dispatch_note_peer(struct queue *queue, const char *peer);

void dispatch_stop(struct queue *queue);

#endif
