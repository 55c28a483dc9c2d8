/* Hands a reply that crossed a link to whoever asked, saying in Ibid-Verdict how it crossed. */
#ifndef LINK_DELIVERY_H
#define LINK_DELIVERY_H

#include "link/peer.h"

#define VERDICT_HEADER "Ibid-Verdict"

struct delivery {
    enum verdict reply;
    enum verdict request;
    const char *handler;  /* may be NULL */
    const char *why_full; /* used only if the reply was */
};

extern const struct delivery delivery_fast;

/* Each adds a Date if the reply has none, and counts it in the peer's figures. */
void deliver(struct peer *peer, struct ibid_port *port, const struct message *reply,
             const struct delivery *delivery);
void deliver_reply_head(struct peer *peer, struct ibid_port *port, const struct ibid_head *reply,
                        const struct delivery *delivery);

#endif
