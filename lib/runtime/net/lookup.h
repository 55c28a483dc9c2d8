/* Finds the addresses of "host:port" without blocking. All who ask for one name at once share one query, so a
 * silent name server holds only one thread for each name. */
#ifndef RUNTIME_NET_LOOKUP_H
#define RUNTIME_NET_LOOKUP_H

#include <ibid/log.h>
#include <ibid/loop.h>
#include <netdb.h>

struct lookup;

/* `done` is called once there is a result, and never from inside. It may free the look-up. */
struct lookup *lookup_start(struct ibid_loop *loop, const char *address, void (*done)(void *), void *context);

/* Blocks until there is a result, or the query is `timeout` old. If there is one, it returns true, and
 * `done` is not called. */
bool lookup_wait(struct lookup *lookup, uint64_t timeout);

/* They last as long as the look-up. Returns NULL with `error` set if it failed or has no result yet. */
const struct addrinfo *lookup_result(const struct lookup *lookup, struct ibid_error *error);

/* `done` is not called afterwards. Accepts NULL. */
void lookup_free(struct lookup *lookup);

#endif
