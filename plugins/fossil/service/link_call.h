/* A sync's round over an ibid link is one call: LINK_VERSION in a byte, the repository's name, NUL, and the
 * request. An empty name means the first. Status 200 comes with the reply, and any other with a reason. */
#ifndef FOSSIL_SERVICE_LINK_CALL_H
#define FOSSIL_SERVICE_LINK_CALL_H

#define SERVICE_NAME "fossil"

enum { LINK_VERSION = 1, MAX_NAME_SIZE = 255 };

/* A cut loses the round under way, which these keep to a few minutes at 9600 baud. */
enum { LINK_REQUEST_BUDGET = 128 << 10, LINK_REPLY_BUDGET = 256 << 10 };

#endif
