#include "service/table_list.h"

#include "repo/table_store.h"
#include "repo/table_value.h"

#include <stdlib.h>

/* An array has one element to a line. Releases the element. */
static void add_element(json_t *element, size_t index, struct ibid_buffer *out)
{
    char *text = cells_to_text(element);

    ibid_buffer_printf(out, "%s\n%s", index ? "," : "[", text);
    free(text);
    json_decref(element);
}

static void end_array(size_t count, struct ibid_buffer *out)
{
    ibid_buffer_add(out, count ? IBID_SPAN("\n]\n") : IBID_SPAN("[]\n"));
}

void list_tables(struct db *db, bool as_json, struct ibid_buffer *out)
{
    size_t count = 0;

    for (struct table table = {0}; table_next(db, &table); count++) {
        if (as_json) {
            json_t *element = ibid_allocated(json_pack("{ss}", "name", table.name));
            json_object_update_new(element, table_to_json(&table));
            add_element(element, count, out);
            continue;
        }
        ibid_buffer_printf(out, "%s", table.name);
        for (const struct column *column = table.columns; column < table.columns + table.count; column++)
            ibid_buffer_printf(out, " %s:%s%s", column->name, column_type_names[column->type],
                               column->is_key ? ":key" : "");
        ibid_buffer_printf(out, " --conflict %s\n", conflict_names[table.conflict]);
    }
    if (as_json)
        end_array(count, out);
}

/* Others wrote the text, and it must neither break the layout nor drive the terminal. */
static void add_text(struct ibid_span text, struct ibid_buffer *out)
{
    for (size_t i = 0; i < text.size; i++) {
        const unsigned char c = (unsigned char)text.data[i];
        if (c == '\\' || c == '\t' || c == '\n')
            ibid_buffer_printf(out, "\\%c", c == '\t' ? 't' : c == '\n' ? 'n' : c);
        else if (c < ' ' || c == 0x7f)
            ibid_buffer_printf(out, "\\x%02x", c);
        else
            ibid_buffer_add_byte(out, c);
    }
}

static void add_line(const struct query *rows, size_t width, struct ibid_buffer *out)
{
    for (size_t i = 0; i < width; i++) {
        const struct value value = query_value(rows, (int)i);
        if (value.type == SQLITE_NULL)
            ibid_buffer_add(out, IBID_SPAN("\\N"));
        else if (value.type == SQLITE_TEXT)
            add_text(value.bytes, out);
        else
            cell_print(value, out);
        ibid_buffer_add_byte(out, i + 1 < width ? '\t' : '\n');
    }
}

static const char *field_name(const struct table *table, size_t field)
{
    return field < table->count ? table->columns[field].name : "_owner";
}

static struct query select_rows(struct db *db, const struct table *table, size_t width)
{
    struct ibid_buffer sql = {0};
    const char *before = " ORDER BY";

    for (size_t i = 0; i < width; i++)
        ibid_buffer_printf(&sql, "%s \"%s\"", i ? "," : "SELECT", field_name(table, i));
    ibid_buffer_printf(&sql, " FROM fx_%s", table->name);
    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].is_key) {
            ibid_buffer_printf(&sql, "%s %zu", before, i + 1);
            before = ",";
        }
    ibid_buffer_add_byte(&sql, '\0');
    const struct query rows = db_query_values(db, sql.data, NULL, 0);
    ibid_buffer_free(&sql);
    return rows;
}

void list_rows(struct db *db, const struct table *table, bool as_json, struct ibid_buffer *out)
{
    const size_t width = table->count + table_has_owners(table);
    struct query rows = select_rows(db, table, width);

    if (!as_json) {
        for (size_t i = 0; i < width; i++)
            ibid_buffer_printf(out, "%s%c", field_name(table, i), i + 1 < width ? '\t' : '\n');
        while (query_next(&rows))
            add_line(&rows, width, out);
        return;
    }
    size_t count = 0;
    while (query_next(&rows)) {
        json_t *element = ibid_allocated(json_object());
        for (size_t i = 0; i < width; i++)
            json_object_set_new(element, field_name(table, i), cell_from_sql(query_value(&rows, (int)i)));
        add_element(element, count++, out);
    }
    end_array(count, out);
}
