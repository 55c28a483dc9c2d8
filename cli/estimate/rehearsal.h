/* Both ends of a link in one place, with no link: exchanges go through the real codec and the real frames,
 * and are rebuilt and verified, only to be measured. */
#ifndef CLI_ESTIMATE_REHEARSAL_H
#define CLI_ESTIMATE_REHEARSAL_H

#include "codec/codec.h"

struct rehearsal {
    bool compact;
    enum likeness likeness;
    const struct identity *identity;
    struct reference_pool pool;
    struct references ends[2]; /* by role */
    struct signer *signer;
};

struct rehearsed {
    size_t request_bytes; /* with their envelopes */
    size_t reply_bytes;
    enum verdict verdict;
    const struct ibid_handler *handler; /* of the reply; may be NULL */
};

/* `handlers` and `identity` must last as long as it does. */
void rehearsal_init(struct rehearsal *rehearsal, const struct handler_list *handlers,
                    const struct identity *identity, bool compact, enum likeness likeness);
void rehearsal_destroy(struct rehearsal *rehearsal);

/* Each message is as a port would carry it. Fails if one is too large to cross whole. */
bool rehearse(struct rehearsal *rehearsal, const struct message *request, const struct message *reply,
              struct rehearsed *result, struct ibid_error *error);

#endif
