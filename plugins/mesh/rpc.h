/* Calls between the mesh services of two neighbours. A request has no body, and a reply is taken whole. */
#ifndef MESH_RPC_H
#define MESH_RPC_H

#include <ibid/service.h>

#define MESH_SERVICE "mesh"

enum { MAX_REPLY_SIZE = 1 << 20 };

/* Called once, from the loop. If no whole reply came, `status` is the fault's. `body` is borrowed. */
typedef void rpc_done(void *context, unsigned status, struct ibid_span body);

/* `context` must last until the node's links are closed. */
void rpc_ask(struct ibid_node *node, const char *peer, const char *method, const char *target, rpc_done *done,
             void *context);

/* Returns the reply's status. */
typedef unsigned rpc_handler(void *context, const char *peer, const struct ibid_head *request,
                             struct ibid_buffer *body);

/* Joins `asker` to a port that has `handler` answer its request. */
void rpc_answer(struct ibid_node *node, struct ibid_port *asker, const char *peer, rpc_handler *handler,
                void *context);

#endif
