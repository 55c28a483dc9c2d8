/* Codes how far a number has moved, as the error of whichever guess has lately been best for it. */
#ifndef CODEC_COMPACT_PREDICTOR_H
#define CODEC_COMPACT_PREDICTOR_H

#include "codec/compact/pass.h"

/* One of the numbers in the token being coded. */
struct subject {
    uint32_t label;
    unsigned index;      /* among the token's numbers */
    struct track *track; /* the newest of the model's */
};

/* `old` and `new` are at the track's scale. Returns `new`. */
int64_t predictor_code(struct pass *pass, const struct subject *subject, int64_t old, int64_t new);

enum partner_state { PARTNER_NONE, PARTNER_STILL, PARTNER_MOVED };

/* Whether the track's partner has moved in this document. `index` is that of the track's number in the token
 * being coded. */
enum partner_state predictor_partner_state(const struct pass *pass, const struct track *track,
                                           unsigned index);

#endif
