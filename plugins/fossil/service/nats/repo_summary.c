#include "service/nats/repo_summary.h"

#include "repo/table_store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

/* Whoever could forge a collision could as well send no notice, so this needs only to be quick. */
static uint64_t mix(uint64_t digest, struct ibid_span bytes)
{
    for (size_t at = 0; at < bytes.size; at++)
        digest = (digest ^ (unsigned char)bytes.data[at]) * FNV_PRIME;
    digest = (digest ^ bytes.size) * FNV_PRIME;
    return digest ^ digest >> 32;
}

static uint64_t stamp_of(const char *repository, const char *suffix)
{
    char *path = ibid_format("%s%s", repository, suffix);
    struct stat status;
    const bool exists = stat(path, &status) == 0;

    free(path);
    if (!exists)
        return 0;
    char *marks = ibid_format("%ju %jd %jd.%ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                              (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    const uint64_t stamp = mix(FNV_BASIS, ibid_span_of(marks));
    free(marks);
    return stamp;
}

/* A sum, so that the order of the rows does not matter. A table that is missing is empty. */
static uint64_t digest_of(struct db *db, const char *table, const char *sql)
{
    const uint64_t seed = mix(FNV_BASIS, ibid_span_of(table));
    uint64_t sum = 0;

    if (!db_has_table(db, table))
        return 0;
    for (struct query rows = db_query(db, sql); query_next(&rows);) {
        uint64_t digest = seed;
        for (int column = 0; column < sqlite3_column_count(rows.statement); column++)
            digest = mix(digest, query_bytes(&rows, column));
        sum += digest;
    }
    return sum;
}

static void read_state(struct repo_summary *summary, struct db *db, bool with_unversioned)
{
    uint64_t sum =
        digest_of(db, "blob",
                  "SELECT uuid FROM blob WHERE rid NOT IN phantom AND rid NOT IN private AND rid NOT IN"
                  "  (SELECT rid FROM tagxref JOIN tag USING (tagid) WHERE tagname = 'cluster')");

    if (with_unversioned)
        sum += digest_of(db, "unversioned", "SELECT name, mtime, hash FROM unversioned");
    for (struct table table = {0}; table_next(db, &table);)
        sum += mix(mix(FNV_BASIS, ibid_span_of(table.name)), ibid_span_of(table_fingerprint(&table).hex));
    sum += digest_of(db, ROW_VERSIONS, "SELECT name, key, mtime, digest, is_deleted FROM " ROW_VERSIONS);
    snprintf(summary->state.hex, sizeof summary->state.hex, "%016" PRIx64, sum);
    summary->rid =
        db_integer(db, "SELECT objid FROM event WHERE objid NOT IN private ORDER BY objid DESC LIMIT 1");
    summary->uuid = query_one_hash(db_query(db, "SELECT uuid FROM blob WHERE rid = ?1", summary->rid));
}

bool repo_summary_update(struct repo_summary *summary, const char *repository, bool with_unversioned,
                         struct ibid_error *error)
{
    struct repo_summary fresh = {.stamp = stamp_of(repository, "") + stamp_of(repository, "-wal")};
    struct db db = {0};

    /* Two writes close together may leave one stamp, so it is trusted only when it has been seen twice. */
    fresh.is_settled = fresh.stamp == summary->stamp;
    if (fresh.is_settled && summary->is_settled)
        return true;

    bool is_read = db_open(&db, repository, error);
    if (is_read) {
        db_script(&db, "BEGIN");
        read_state(&fresh, &db, with_unversioned);
        is_read = db_end(&db, error);
    }
    db_close(&db);
    if (is_read)
        *summary = fresh;
    return is_read;
}
