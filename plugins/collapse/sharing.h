/* What HTTP lets one caller take from another's exchange. */
#ifndef COLLAPSE_SHARING_H
#define COLLAPSE_SHARING_H

#include <ibid/head.h>

/* False if the caller wants an answer that was made for it. */
bool request_may_share(const struct ibid_head *request);

/* False if the origin has marked the reply as for one caller, or for one use. */
bool reply_may_be_shared(const struct ibid_head *reply);

#endif
