/* One request on its way to an instance's dispatcher and back, from an HTTP client or from a peer. */
#ifndef FOSSIL_SERVICE_INCOMING_REQUEST_H
#define FOSSIL_SERVICE_INCOMING_REQUEST_H

#include "service/instance.h"

/* Joins `asker`. `peer` is NULL for HTTP. A peer may ask for any instance of the same node. */
void incoming_request_begin(struct instance *instance, struct ibid_port *asker, const char *peer);

/* They let go of the instance at once, and free themselves later. */
void incoming_requests_abort(struct instance *instance);

#endif
