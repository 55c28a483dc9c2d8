/* One reliable stream made of packets: the channel under a connection. */
#ifndef PACKETS_CONVERSATION_H
#define PACKETS_CONVERSATION_H

#include "packets/packets.h"
#include "packets/receiver.h"
#include "packets/sender.h"

#include <ibid/table.h>

struct conversation;

/* Where conversations send, and who is told when one is over. */
struct outlet {
    struct ibid_loop *loop;
    const struct ibid_transport *transport;
    void *state; /* the transport's */
    const struct packet_callbacks *callbacks;
    void *context;
    struct ibid_buffer packet;
    /* Must call conversation_free. */
    void (*finished)(struct conversation *conversation);
};

/* Counts a packet, sent or received, and its framing against the link's budget. */
void outlet_spend(const struct outlet *outlet, size_t size);

/* Sends and empties the outlet's packet, and returns its size. The second is for an answer to a caller that
 * has not proved the secret, who must not be able to spend the budget. */
size_t outlet_send(struct outlet *outlet, struct ibid_span address);
size_t outlet_send_uncounted(struct outlet *outlet, struct ibid_span address);

struct conversation {
    struct outlet *outlet;
    struct ibid_table_link by_address;
    struct ibid_list link;
    char address[IBID_MAX_ADDRESS];
    size_t address_size;
    struct seal seal;
    struct ibid_connection *connection; /* NULL before it has one, and after hanging up */

    /* Of one that was accepted, until the dialler is heard to have the key. */
    bool is_pending;
    bool owes_accept;
    uint8_t their_nonce[PACKET_NONCE_SIZE];
    uint8_t our_nonce[PACKET_NONCE_SIZE];

    struct air air;
    struct sender sender;
    struct receiver receiver;
    struct ibid_timer timer;
    struct ibid_task pump;
    bool starved; /* the connection was refused credit */
    bool doubted; /* something said that the other end knows nothing of it */
    bool hung_up;
    bool lost;
};

/* Takes over the seal. */
struct conversation *conversation_new(struct outlet *outlet, struct ibid_span address, struct seal seal);

/* Tells the other end, if that is still there. */
void conversation_free(struct conversation *conversation);

static inline struct ibid_span conversation_address(const struct conversation *conversation)
{
    return ibid_span(conversation->address, conversation->address_size);
}

/* Sends an ACCEPT soon, and finishes the conversation if nothing comes of it. */
void conversation_accept(struct conversation *conversation);

/* False if the packet is not this conversation's. The flow points into it. */
bool conversation_reads(const struct conversation *conversation, struct ibid_span packet, struct flow *flow);
void conversation_receive(struct conversation *conversation, const struct flow *flow);

/* Anyone can send an UNKNOWN, so it only makes this end find out for itself. */
void conversation_doubt(struct conversation *conversation);

/* The other end has gone. */
void conversation_lose(struct conversation *conversation, const char *why);

/* A stream transport's three calls on a channel. */
size_t conversation_credit(void *conversation);
void conversation_write(void *conversation, struct ibid_span bytes);
void conversation_hang_up(void *conversation);

#endif
