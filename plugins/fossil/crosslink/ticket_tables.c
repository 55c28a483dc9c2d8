/* A project's own ticket tables. Their SQL is a peer's, so it runs in a scratch database where it can only
 * declare things, and just the two tables and their indexes are then made in the repository. */
#include "crosslink/crosslink.h"

#include <stdlib.h>

enum { LONGEST_SQL = 256 << 10 };

static int authorize(void *context, int action, const char *object, const char *detail, const char *database,
                     const char *trigger)
{
    (void)context, (void)detail, (void)database, (void)trigger;
    switch (action) {
    case SQLITE_CREATE_TABLE:
    case SQLITE_CREATE_INDEX:
    case SQLITE_CREATE_VIEW:
    case SQLITE_DROP_INDEX:
    case SQLITE_DROP_VIEW:
    case SQLITE_REINDEX:
    case SQLITE_TRANSACTION:
    case SQLITE_FUNCTION:
    case SQLITE_READ:
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
        return SQLITE_OK;
    case SQLITE_INSERT: /* so no table ever has a row to compute with */
        return strcmp(object, "sqlite_master") == 0 ? SQLITE_OK : SQLITE_IGNORE;
    default:
        return SQLITE_DENY;
    }
}

static bool declare(sqlite3 *scratch, const char *sql)
{
    sqlite3_db_config(scratch, SQLITE_DBCONFIG_MAINDBNAME, "repository"); /* as Fossil calls it */
    sqlite3_set_authorizer(scratch, authorize, NULL);
    const bool is_declared = sqlite3_exec(scratch, sql, NULL, NULL, NULL) == SQLITE_OK;
    return is_declared && sqlite3_set_authorizer(scratch, NULL, NULL) == SQLITE_OK &&
           sqlite3_exec(scratch, "SELECT tkt_id, tkt_uuid, tkt_mtime FROM ticket", NULL, NULL, NULL) ==
               SQLITE_OK;
}

static int copy_declaration(void *db, int count, char **values, char **names)
{
    (void)count, (void)names;
    db_run(db, values[0]);
    return 0;
}

static void replace_tables(struct db *db, const char *sql)
{
    sqlite3 *scratch = NULL;

    if (sqlite3_open(":memory:", &scratch) == SQLITE_OK && declare(scratch, sql)) {
        db_script(db, "DROP TABLE IF EXISTS ticket; DROP TABLE IF EXISTS ticketchng");
        sqlite3_exec(scratch,
                     "SELECT sql FROM sqlite_schema WHERE lower(tbl_name) IN ('ticket', 'ticketchng')"
                     "  AND type IN ('table', 'index') AND sql IS NOT NULL ORDER BY type DESC",
                     copy_declaration, db, NULL);
    }
    if (sqlite3_errcode(scratch) != SQLITE_OK)
        db_fail(db, "the project's ticket-table setting cannot be used: %s", sqlite3_errmsg(scratch));
    sqlite3_close(scratch);
}

void crosslink_prepare_clone(struct repo *repo)
{
    char *sql = repo_setting(repo, "ticket-table");

    if (sql && strlen(sql) > LONGEST_SQL)
        db_fail(&repo->db, "the project's ticket-table setting is past the limit of %d bytes", LONGEST_SQL);
    else if (sql && *sql)
        replace_tables(&repo->db, sql);
    free(sql);
}
