/* One request on its way to a site's desk and back, from an HTTP client or from a peer. */
#ifndef FOSSIL_SERVICE_VISIT_H
#define FOSSIL_SERVICE_VISIT_H

#include "service/site.h"

/* Joins `asker`. `peer` is NULL for HTTP. A peer may ask for any site of the same node. */
void visit_begin(struct site *site, struct ibid_port *asker, const char *peer);

/* They let go of the site at once, and free themselves later. */
void visits_abort(struct site *site);

#endif
