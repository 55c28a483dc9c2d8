/* The built plugin named by STORE_NAME, and one store of it at a time in a temporary folder. */
#ifndef TESTS_STORE_FIXTURE_H
#define TESTS_STORE_FIXTURE_H

#include "runner.h"

#include <ibid/store.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define ROOMY (1024 * MIB)

#define PUT(name, text) ((struct ibid_change){.key = IBID_SPAN(name), .value = IBID_SPAN(text)})
#define REMOVE(name) ((struct ibid_change){.key = IBID_SPAN(name), .remove = true})
#define APPLY(...)                                                                                           \
    store_apply((struct ibid_change[]){__VA_ARGS__}, IBID_COUNT_OF(((struct ibid_change[]){__VA_ARGS__})))

/* Opens a store in a new folder, which becomes the working directory. */
void store_begin(uint64_t max_size);
/* Closes the store if it is open, and removes the folder. */
void store_end(void);

bool store_open(uint64_t max_size);
void store_close(void);
bool store_apply(const struct ibid_change *changes, size_t count);
bool store_scan(struct ibid_span from, ibid_store_visitor *visit, void *context);
/* Whether `get` works, and adds `expected` after what its buffer held. */
bool store_gives(struct ibid_span key, struct ibid_span expected);

/* Whether the latest error contains `words`. */
bool store_said(const char *words);

/* Whether a scan that stops after `most` records gives `expected`, written as "key=value key=value ". */
bool store_lists(struct ibid_span from, size_t most, struct ibid_span expected);
#define STORE_HOLDS(text) store_lists(IBID_SPAN(""), SIZE_MAX, IBID_SPAN(text))

/* An edition is `count` records whose values, of many lengths up to `longest`, all derive from its number. */
struct edition {
    uint64_t number;
    size_t count;
    size_t longest;
};

/* Writes the edition in one batch, over any other of the same count. */
bool store_write(struct edition edition);
/* Whether the store holds exactly this edition. */
bool store_holds(struct edition edition);

#endif
