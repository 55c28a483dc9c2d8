/* A check-in's place in history. */
#include "crosslink/linker.h"

#include <stdlib.h>

/* Cherry-picks of check-ins that are not even phantoms, which Fossil forgets until its next rebuild. Both
 * columns are hashes. The name has the format's version. */
#define UNKNOWN_PICKS "fx_ibid_picks_1"

static void link_picks(struct linker *linker, const struct parsed *checkin)
{
    for (size_t i = 0; i < checkin->is.pick_count; i++) {
        const char *pick = checkin->is.picks[i];
        const int64_t picked = linker_find(linker, pick + 1);
        if (picked) {
            db_run(linker->db, "REPLACE INTO cherrypick(parentid, childid, isExclude) VALUES(?1, ?2, ?3)",
                   picked, checkin->rid, *pick == '-');
            continue;
        }
        db_script(linker->db, "CREATE TABLE IF NOT EXISTS " UNKNOWN_PICKS
                              "(picked TEXT, child TEXT, PRIMARY KEY(picked, child)) WITHOUT ROWID");
        db_run(linker->db,
               "INSERT OR IGNORE INTO " UNKNOWN_PICKS " SELECT lower(?1), uuid FROM blob WHERE rid = ?2",
               pick + 1, checkin->rid);
    }
}

/* Cuts up the value of a `parent` tag. Gives nothing unless all of it is hashes. */
static void split_hashes(char *list, struct ibid_buffer *hashes)
{
    for (char *rest, *word = strtok_r(list, " \t\r\n", &rest); word;
         word = strtok_r(NULL, " \t\r\n", &rest)) {
        if (!spells_hash(ibid_span_of(word))) {
            hashes->size = 0;
            return;
        }
        ibid_buffer_add(hashes, ibid_span(&word, sizeof word));
    }
}

static void link_lineage(struct linker *linker, const struct parsed *checkin)
{
    char *tag =
        db_string(linker->db, "SELECT value FROM tagxref WHERE rid = ?1 AND tagid = ?2 AND tagtype = 1",
                  checkin->rid, TAG_PARENT);
    struct ibid_buffer adoptive = {0};
    const char *const *parents = checkin->is.parents;
    size_t count = checkin->is.parent_count;

    if (tag)
        split_hashes(tag, &adoptive);
    if (adoptive.size) {
        for (size_t i = 0; i < count; i++)
            linker_expect(linker, checkin, parents[i]);
        parents = (void *)adoptive.data;
        count = adoptive.size / sizeof *parents;
    }
    linker_set_parents(linker, checkin, parents, count);
    link_picks(linker, checkin);
    changes_link(linker, checkin->rid, count ? linker_find(linker, parents[0]) : 0, count);
    ibid_buffer_free(&adoptive);
    free(tag);
}

bool checkin_link(struct linker *linker, const struct parsed *checkin)
{
    if (checkin->is.baseline) {
        const int64_t rid = linker_expect(linker, checkin, checkin->is.baseline);
        const struct parsed *baseline = linker_read(linker, rid);
        if (!baseline || baseline->is.type != ARTIFACT_CHECKIN) {
            db_run(linker->db, "INSERT OR IGNORE INTO orphan(rid, baseline) VALUES(?1, ?2)", checkin->rid,
                   rid);
            return false;
        }
        /* Lets `fossil commit` write delta manifests too. */
        db_run(linker->db, "INSERT OR IGNORE INTO config(name, value, mtime)"
                           "  VALUES('seen-delta-manifest', 1, strftime('%s') + 0)");
    }
    event_put(linker, checkin, "ci", value_string(checkin->is.comment));
    search_enqueue(linker, "c", checkin->rid, NULL);
    tags_link(linker, checkin);
    link_lineage(linker, checkin);
    return true;
}

void lineages_settle(struct linker *linker)
{
    if (db_has_table(linker->db, UNKNOWN_PICKS)) {
        ids_add_rows(&linker->lineages,
                     db_query(linker->db, "SELECT rid FROM " UNKNOWN_PICKS " JOIN blob ON uuid = child"
                                          "  WHERE EXISTS(SELECT 1 FROM blob WHERE uuid = picked)"));
        db_run(linker->db,
               "DELETE FROM " UNKNOWN_PICKS " WHERE EXISTS(SELECT 1 FROM blob WHERE uuid = picked)");
    }
    ids_sort(&linker->lineages);
    for (size_t i = 0; i < linker->lineages.count; i++) {
        const int64_t rid = linker->lineages.items[i];
        const bool is_linked = db_integer(linker->db, "SELECT type = 'ci' FROM event WHERE objid = ?1", rid);
        const struct parsed *checkin = is_linked ? linker_read(linker, rid) : NULL;
        if (checkin)
            link_lineage(linker, checkin);
    }
    ids_free(&linker->lineages);
}
