/* What both ends of the tables subprotocol share. doc/internals/fossil-protocol.md sets out the exchange: the
 * client offers rows and asks questions, and the server answers as many of those as fit, in order, ending
 * each answer with `xtable-done`. */
#ifndef FOSSIL_ENGINE_TABLES_H
#define FOSSIL_ENGINE_TABLES_H

#include "engine/subprotocol.h"
#include "repo/table_store.h"

#define TABLES_PROTOCOL "1"

/* A range divides by the next digit of its keys. */
enum { RANGE_PARTS = 16, MAX_QUESTIONS = 2000 };

static inline bool card_is_row(const struct card *card)
{
    return card->kind == CARD_XROW || card->kind == CARD_XDELETE;
}

/* `prefix` must be shorter than a key. */
struct hash prefix_part(const char *prefix, unsigned part);

void put_schema_card(struct session *session, const struct table *table);
void put_row_card(struct session *session, const char *table, const struct version *version);

/* Passes over a row that is not there. */
void put_row_by_key(struct session *session, const char *table, const char *key);

/* Both check all that the card claims, and set `error` on failure. The row must be freed either way. */
bool read_schema_card(const struct card *card, struct table *table, struct ibid_error *error);
bool read_row_card(const struct card *card, const struct table *table, struct row *row,
                   struct ibid_error *error);

/* As table_load, but does nothing if `table` is that one already. */
bool table_switch(struct db *db, struct ibid_span name, struct table *table);

/* Puts "row KEY: " before the text of `error`. */
void blame_row(const struct row *row, const struct table *table, struct ibid_error *error);

#endif
