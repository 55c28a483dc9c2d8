#include "engine/tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { QUOTED_KEY_SIZE = 120 };

struct hash prefix_part(const char *prefix, unsigned part)
{
    struct hash longer = hash_from(ibid_span_of(prefix));
    const size_t length = strlen(prefix);

    longer.hex[length] = "0123456789abcdef"[part];
    longer.hex[length + 1] = '\0';
    return longer;
}

void put_schema_card(struct session *session, const struct table *table)
{
    char *text = table_to_text(table);

    ibid_buffer_printf(session->out, "schema %s %zu %s %" PRId64 " %zu\n%s\n", table->name, table->count,
                       sha1_of(ibid_span_of(text)).hex, table->mtime, strlen(text), text);
    free(text);
}

bool read_schema_card(const struct card *card, struct table *table, struct ibid_error *error)
{
    if (!hash_names(card->words[2], card->payload))
        return ibid_fail(error, "the schema does not match its hash");
    return table_from_text(table, card->words[0], card->payload, error) &&
           ((uint64_t)card->numbers[1] == table->count ||
            ibid_fail(error, "the schema's version is not its number of columns"));
}

void put_row_card(struct session *session, const char *table, const struct version *version)
{
    ibid_buffer_printf(session->out, "%s %s %s %" PRId64 " %zu\n%.*s\n",
                       version->is_deleted ? "xdelete" : "xrow", table, version->key.hex,
                       version->stamp.mtime, version->json.size, IBID_SPAN_ARGS(version->json));
    session->tally->rows.sent++;
}

void put_row_by_key(struct session *session, const char *table, const char *key)
{
    struct query query = range_versions(&session->repo->db, (struct range){table, key, NULL});
    struct version version;

    if (version_next(&query, &version))
        put_row_card(session, table, &version);
    query_end(&query);
}

bool read_row_card(const struct card *card, const struct table *table, struct row *row,
                   struct ibid_error *error)
{
    return row_read(row, table, card->payload, card->numbers[2], card->kind == CARD_XDELETE, error) &&
           (ibid_span_is(card->words[1], row->key.hex) ||
            ibid_fail(error, "a row's key does not match its hash"));
}

bool table_switch(struct db *db, struct ibid_span name, struct table *table)
{
    return (name.size && ibid_span_is(name, table->name)) || table_load(db, name, table);
}

void blame_row(const struct row *row, const struct table *table, struct ibid_error *error)
{
    struct ibid_buffer key = {0};

    row_print_key(row, table, &key);
    ibid_fail(error, "row %.*s: %s", (int)MIN(key.size, QUOTED_KEY_SIZE), key.data, error->text);
    ibid_buffer_free(&key);
}
