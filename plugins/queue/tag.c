#include "tag.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void tag_write(struct tag tag, struct ibid_buffer *words, struct ibid_hop *hop)
{
    ibid_buffer_printf(words, "queue=%" PRIx64 "%s%s", tag.series, tag.idempotent ? ";idempotent" : "",
                       tag.follows ? ";follows" : "");
    hop->words = ibid_buffer_span(words);
    hop->counter = tag.number;
}

bool tag_read(const struct ibid_hop *hop, struct tag *tag)
{
    char digits[2 * sizeof tag->series + 1];
    struct ibid_span series;

    if (!hop->counter || !ibid_hop_find(hop, "queue", &series))
        return false;
    snprintf(digits, sizeof digits, "%.*s", IBID_SPAN_ARGS(series));
    *tag = (struct tag){.series = strtoull(digits, NULL, 16),
                        .number = hop->counter,
                        .follows = ibid_hop_find(hop, "follows", NULL),
                        .idempotent = ibid_hop_find(hop, "idempotent", NULL)};
    return tag->series != 0;
}
