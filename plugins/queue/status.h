/* The queues' part of the node's status. */
#ifndef QUEUE_STATUS_H
#define QUEUE_STATUS_H

#include "queue.h"

void status_report(const struct queues *queues, struct ibid_report *report);

#endif
