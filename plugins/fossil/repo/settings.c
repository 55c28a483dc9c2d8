#include "repo/settings.h"

#include "repo/user.h"

#include <stdlib.h>

enum { MAX_COLUMNS = 5 };

static const struct {
    const char *name;
    unsigned groups;
} group_names[] = {
    {"/all", ALL_GROUPS},
    {"/alias", GROUP_ALIAS},
    {"/css", GROUP_CSS},
    {"/email", GROUP_EMAIL},
    {"/interwiki", GROUP_INTERWIKI},
    {"/project", GROUP_PROJECT},
    {"/shun", GROUP_SHUN},
    {"/skin", GROUP_SKIN | GROUP_CSS},
    {"/ticket", GROUP_TICKET},
    {"/user", GROUP_USER},
    {"/xfer", GROUP_XFER},
};

/* A final * stands for any ending. Left out on purpose are th1-setup, th1-docs, tcl and tcl-setup, with which
 * a peer could have `fossil` run programs here. */
static const struct {
    unsigned groups;
    const char *names;
} travellers[] = {
    {GROUP_CSS, "css"},
    {GROUP_SKIN, "adunit adunit-omit-if-admin adunit-omit-if-user background-image background-mimetype "
                 "default-csp default-skin details footer header icon-image icon-mimetype js logo-image "
                 "logo-mimetype mainmenu safe-html sitemap-extra timeline-block-markup timeline-closetime "
                 "timeline-date-format timeline-default-style timeline-dwelltime timeline-hard-newlines "
                 "timeline-max-comment timeline-plaintext timeline-truncate-at-blank timeline-tslink-info "
                 "timeline-utc"},
    {GROUP_PROJECT,
     "binary-glob clean-glob comment-format crlf-glob crnl-glob dotfiles empty-dirs encoding-glob "
     "forbid-delta-manifests hash-policy ignore-glob index-page keep-glob manifest mimetypes "
     "mv-rm-files parent-project-code parent-project-name project-description project-name "
     "short-project-name"},
    {GROUP_TICKET, "ticket-change ticket-closed-expr ticket-common ticket-editpage ticket-key-template "
                   "ticket-newpage ticket-report-template ticket-reportlist ticket-table ticket-title-expr "
                   "ticket-viewpage"},
    {GROUP_USER, "user-color-map"},
    {GROUP_XFER, "xfer-commit-script xfer-common-script xfer-push-script xfer-ticket-script"},
    {GROUP_SKIN | GROUP_TICKET | GROUP_XFER, "th1-hooks th1-uri-regexp"},
    {GROUP_ALIAS, "walias:/*"},
    {GROUP_INTERWIKI, "interwiki:*"},
};

static const struct table {
    const char *name;
    unsigned groups; /* 0 if they depend on the row */
    const char *key;
    const char *columns[MAX_COLUMNS + 1];
} tables[] = {
    {"config", 0, "name", {"value"}},
    {"reportfmt", GROUP_TICKET, "title", {"owner", "cols", "sqlcode", "jx"}},
    {"shun", GROUP_SHUN, "uuid", {"scom"}},
    {"user", GROUP_USER, "login", {"pw", "cap", "info", "photo", "jx"}},
    {"concealed", GROUP_EMAIL, "hash", {"content"}},
};

unsigned groups_named(struct ibid_span name)
{
    for (size_t i = 0; i < IBID_COUNT_OF(group_names); i++)
        if (ibid_span_is(name, group_names[i].name))
            return group_names[i].groups;
    return 0;
}

unsigned groups_readable(unsigned rights)
{
    const unsigned withheld =
        (rights & RIGHT_ADMIN ? 0U : GROUP_USER) | (rights & RIGHT_ADDRESSES ? 0U : GROUP_EMAIL);

    return rights & RIGHT_READ ? ALL_GROUPS & ~withheld : 0;
}

static bool matches(struct ibid_span name, struct ibid_span pattern)
{
    const size_t stem = pattern.size - 1;

    if (pattern.data[stem] != '*')
        return ibid_span_equal(name, pattern);
    return name.size >= stem && memcmp(name.data, pattern.data, stem) == 0;
}

unsigned groups_of_setting(struct ibid_span name)
{
    for (size_t i = 0; i < IBID_COUNT_OF(travellers); i++) {
        struct ibid_span patterns = ibid_span_of(travellers[i].names);
        for (struct ibid_span pattern; ibid_span_cut(&patterns, ' ', &pattern);)
            if (matches(name, pattern))
                return travellers[i].groups;
    }
    return 0;
}

static unsigned groups_of_row(const struct table *table, struct ibid_span key)
{
    return table->groups ? table->groups : groups_of_setting(key);
}

/* An older repository has no `jx`. */
static bool has_column(struct repo *repo, const struct table *table, const char *column)
{
    return db_integer(&repo->db, "SELECT 1 FROM pragma_table_info(?1) WHERE name = ?2", table->name, column);
}

/* A row without a time is as it was when the repository was made, and stays at home. */
static size_t put_table(struct repo *repo, const struct table *table, unsigned groups,
                        struct ibid_buffer *out)
{
    struct ibid_buffer sql = {0};
    size_t count = 0;

    ibid_buffer_printf(&sql, "SELECT %s, mtime || ' ' || quote(%s)", table->key, table->key);
    for (const char *const *column = table->columns; *column; column++)
        if (has_column(repo, table, *column))
            ibid_buffer_printf(&sql, " || ' %s ' || quote(%s)", *column, *column);
    ibid_buffer_printf(&sql, " FROM %s WHERE typeof(mtime) IN ('integer', 'real')", table->name);
    ibid_buffer_add_byte(&sql, '\0');
    for (struct query rows = db_query(&repo->db, sql.data); query_next(&rows);) {
        if (!(groups_of_row(table, query_bytes(&rows, 0)) & groups))
            continue;
        const struct ibid_span record = query_bytes(&rows, 1);
        ibid_buffer_printf(out, "config /%s %zu\n", table->name, record.size);
        ibid_buffer_add(out, record);
        ibid_buffer_add_byte(out, '\n');
        count++;
    }
    ibid_buffer_free(&sql);
    return count;
}

size_t settings_put(struct repo *repo, unsigned groups, struct ibid_buffer *out)
{
    size_t count = 0;

    for (const struct table *table = tables; table < tables + IBID_COUNT_OF(tables); table++)
        if (groups & (table->groups ? table->groups : ALL_GROUPS))
            count += put_table(repo, table, groups, out);
    return count;
}

/* A number is bound as text, and takes its column's affinity. */
static struct value value_of(const struct literal *literal)
{
    return literal->kind == LITERAL_NULL   ? value_null()
           : literal->kind == LITERAL_BLOB ? value_blob(literal->bytes)
                                           : value_text(literal->bytes);
}

/* Every name in the SQL comes from `tables`, and nothing in it from the record. */
static bool store_in(struct repo *repo, const struct table *table, const struct record *record)
{
    struct value values[2 + MAX_COLUMNS] = {value_text(record->key), value_text(record->mtime)};
    size_t count = 2;
    struct ibid_buffer columns = {0};
    struct ibid_buffer places = {0};

    ibid_buffer_printf(&columns, "mtime");
    ibid_buffer_printf(&places, "?2");
    for (const char *const *column = table->columns; *column; column++) {
        const struct literal *literal = record_find(record, *column);
        if (literal && has_column(repo, table, *column)) {
            values[count++] = value_of(literal);
            ibid_buffer_printf(&columns, ", %s", *column);
            ibid_buffer_printf(&places, ", ?%zu", count);
        }
    }
    char *sql =
        ibid_format("INSERT INTO %s(%s, %.*s) VALUES(?1, %.*s) ON CONFLICT DO UPDATE SET (%.*s) = (%.*s)"
                    "  WHERE mtime IS NULL OR mtime < ?2",
                    table->name, table->key, IBID_SPAN_ARGS(columns), IBID_SPAN_ARGS(places),
                    IBID_SPAN_ARGS(columns), IBID_SPAN_ARGS(places));
    const bool is_stored = query_changes(db_query_values(&repo->db, sql, values, count));

    free(sql);
    ibid_buffer_free(&columns);
    ibid_buffer_free(&places);
    return is_stored;
}

bool settings_store(struct repo *repo, struct ibid_span table, const struct record *record)
{
    for (const struct table *known = tables; known < tables + IBID_COUNT_OF(tables); known++)
        if (ibid_span_starts_with(table, "/") && ibid_span_is(ibid_span_after(table, 1), known->name))
            return groups_of_row(known, record->key) && store_in(repo, known, record);
    return false;
}
