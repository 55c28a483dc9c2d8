/* Reduces a request to its template: the kind of thing that it asks for, with every value left out. */
#ifndef CODEC_IDENTITY_H
#define CODEC_IDENTITY_H

#include "runtime/runtime.h"

#include <ibid/option.h>

/* Keys whose values belong to the template all the same. */
struct identity {
    struct ibid_texts query;
    struct ibid_texts body;
};

/* The same on every machine. Two templates that collide share references, which can only cost bytes. */
uint32_t identity_template(const struct identity *identity, const struct message *request);

#endif
