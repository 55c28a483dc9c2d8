#include "repo/unversioned.h"

#include "format/compression.h"
#include "format/limits.h"
#include "repo/intake.h"

enum standing edition_compare(const struct edition *ours, const struct edition *theirs)
{
    const int by_hash = strcmp(ours->hash.hex, theirs->hash.hex);

    if (!ours->hash.hex[0])
        return STANDING_ABSENT;
    if (ours->mtime == theirs->mtime)
        return by_hash == 0 ? STANDING_SAME : by_hash < 0 ? STANDING_OUTDATED : STANDING_PREVAILS;
    if (ours->mtime < theirs->mtime)
        return by_hash == 0 ? STANDING_EARLIER : STANDING_OUTDATED;
    return by_hash == 0 ? STANDING_LATER : STANDING_PREVAILS;
}

/* The size of the first character, or 0 if a name cannot have it. One name that Fossil refuses would keep it
 * from reading the whole catalog, and it refuses surrogates, private use and all from U+FFFE on. */
static size_t character_size(struct ibid_span text)
{
    static const uint32_t least[] = {0, '!', 0x80, 0x800};
    const unsigned char first = (unsigned char)text.data[0];
    const size_t size = first < 0x80 ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 0;
    uint32_t code = size == 1 ? first : first & 0xffU >> size;

    if (size > text.size)
        return 0;
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.data[i] & 0x3f);
    }
    const bool is_refused = code < least[size] || code >= 0xfffe || code == '\\' ||
                            (code >= 0xd800 && code <= 0xf8ff) || (code >= 0xfdd0 && code <= 0xfdef);
    return is_refused ? 0 : size;
}

bool unversioned_is_name(struct ibid_span name)
{
    if (!name.size || name.size > MAX_UNVERSIONED_NAME || name.data[name.size - 1] == '/')
        return false;
    for (struct ibid_span part; ibid_span_cut(&name, '/', &part);) {
        if (!part.size || ibid_span_is(part, ".") || ibid_span_is(part, ".."))
            return false;
        for (size_t size; part.size; part = ibid_span_after(part, size))
            if (!(size = character_size(part)))
                return false;
    }
    return true;
}

/* The table is made on first use. Until then a query of it has no rows. */
#define query_if_any(repo, ...)                                                                              \
    (db_has_table(&(repo)->db, "unversioned") ? db_query(&(repo)->db, __VA_ARGS__)                           \
                                              : (struct query){.db = &(repo)->db})

struct edition unversioned_find(struct repo *repo, struct ibid_span name)
{
    struct edition edition = {0};

    for (struct query row = query_if_any(
             repo, "SELECT mtime, coalesce(substr(hash, 1, 64), '-'), sz FROM unversioned WHERE name = ?1",
             name);
         query_next(&row);)
        edition =
            (struct edition){query_integer(&row, 0), hash_from(query_bytes(&row, 1)), query_integer(&row, 2)};
    return edition;
}

struct query unversioned_names(struct repo *repo)
{
    return query_if_any(repo, "SELECT name FROM unversioned ORDER BY name");
}

struct hash unversioned_catalog_hash(struct repo *repo)
{
    struct ibid_buffer lines = {0};

    for (struct query rows =
             query_if_any(repo, "SELECT name, datetime(mtime, 'unixepoch'), hash FROM unversioned"
                                "  WHERE hash IS NOT NULL ORDER BY name");
         query_next(&rows);)
        for (int column = 0; column < 3; column++) {
            ibid_buffer_add(&lines, query_bytes(&rows, column));
            ibid_buffer_add_byte(&lines, column < 2 ? ' ' : '\n');
        }
    const struct hash hash = sha1_of(ibid_buffer_span(&lines));
    ibid_buffer_free(&lines);
    return hash;
}

bool unversioned_read(struct repo *repo, struct ibid_span name, struct ibid_buffer *out)
{
    struct query row =
        query_if_any(repo, "SELECT encoding, content, hash, sz FROM unversioned WHERE name = ?1 AND sz <= ?2",
                     name, MAX_CONTENT_SIZE);
    const size_t start = out->size;
    struct ibid_error unused;
    bool is_sound = query_next(&row);

    if (is_sound && query_integer(&row, 0))
        is_sound = blob_uncompress(query_bytes(&row, 1), MAX_CONTENT_SIZE, out, &unused);
    else if (is_sound)
        ibid_buffer_add(out, query_bytes(&row, 1));
    is_sound = is_sound && (int64_t)(out->size - start) == query_integer(&row, 3) &&
               hash_names(query_bytes(&row, 2), ibid_span_after(ibid_buffer_span(out), start));
    query_end(&row);
    if (!is_sound)
        out->size = start;
    return is_sound;
}

/* Fossil keeps the catalog's hash until it is told otherwise. */
static void forget_catalog_hash(struct repo *repo)
{
    db_run(&repo->db, "DELETE FROM config WHERE name = 'uv-hash'");
}

void unversioned_write(struct repo *repo, struct ibid_span name, const struct edition *edition,
                       struct ibid_span content)
{
    const bool is_tombstone = edition_is_tombstone(edition);
    struct ibid_buffer compressed = {0};

    blob_compress(content, &compressed);
    const bool is_worth_it = compressed.size * 5 < content.size * 4;
    db_run(&repo->db,
           "CREATE TABLE IF NOT EXISTS unversioned(uvid INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE,"
           "  rcvid INTEGER, mtime DATETIME, hash TEXT, sz INTEGER, encoding INT, content BLOB)");
    db_run(&repo->db,
           "REPLACE INTO unversioned(name, rcvid, mtime, hash, sz, encoding, content)"
           "  VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?7)",
           name, intake_receipt(repo), edition->mtime, is_tombstone ? NULL : edition->hash.hex,
           (int64_t)content.size, is_worth_it,
           is_tombstone ? value_null() : value_blob(is_worth_it ? ibid_buffer_span(&compressed) : content));
    forget_catalog_hash(repo);
    ibid_buffer_free(&compressed);
}

void unversioned_set_time(struct repo *repo, struct ibid_span name, int64_t mtime)
{
    db_run(&repo->db, "UPDATE unversioned SET mtime = ?2 WHERE name = ?1", name, mtime);
    forget_catalog_hash(repo);
}
