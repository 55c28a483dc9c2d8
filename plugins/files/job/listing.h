/* Finds the records that a peer has and this node lacks. For a job that has the space's claim. */
#ifndef FILES_JOB_LISTING_H
#define FILES_JOB_LISTING_H

#include "fetch.h"

/* Reconciles, and gives each such record to `fetch->take`. With `expects_none` the first call is smaller, and
 * a difference takes one more. */
bool fetch_lacking_records(struct fetch *fetch, bool expects_none, struct ibid_error *error);

#endif
