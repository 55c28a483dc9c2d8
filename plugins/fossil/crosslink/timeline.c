/* `event`, `backlink` and `ftsdocs`. */
#include "crosslink/linker.h"

#include "format/links.h"
#include "repo/content.h"

#include <stdlib.h>

/* A parent that seems up to CLOSE_MS younger than its child is shown SHIFT_MS before it. */
enum { DAY_MS = 86400000, CLOSE_MS = 2000, SHIFT_MS = 25, MOST_SHIFTS = 30 };

void event_put(struct linker *linker, const struct parsed *artifact, const char *type, struct value comment)
{
    db_run(linker->db,
           "REPLACE INTO event(type, mtime, objid, user, comment, omtime)"
           "  VALUES(?1, ?2, ?3, ?4, ?5, CASE ?1 WHEN 'ci' THEN ?2 END)",
           type, artifact->date, artifact->rid, artifact->is.user, comment);
    ids_add(&linker->tagged, artifact->rid);
}

void backlink_add(struct linker *linker, const char *target, enum backlink_source source, int64_t id,
                  double date)
{
    db_run(linker->db, "REPLACE INTO backlink(target, srctype, srcid, mtime) VALUES(?1, ?2, ?3, ?4)", target,
           source, id, date);
}

void backlinks_replace(struct linker *linker, const char *text, const char *mimetype,
                       enum backlink_source source, int64_t id, double date)
{
    struct ibid_buffer targets = {0};

    db_run(linker->db, "DELETE FROM backlink WHERE srctype = ?1 AND srcid = ?2", source, id);
    links_find(text, mimetype, &targets);
    for (size_t at = 0; at < targets.size; at += sizeof(struct hash))
        backlink_add(linker, targets.data + at, source, id, date);
    ibid_buffer_free(&targets);
}

/* Only Fossil can take words out of its index. Those of an older version stay there, but under a row id that
 * no document has any more. */
void search_enqueue(struct linker *linker, const char *type, int64_t id, const char *name)
{
    if (!linker->has_search_index || (*type != 't' && content_is_private(linker->repo, id)))
        return;
    db_run(linker->db, "REPLACE INTO ftsdocs(type, rid, name, idxed) VALUES(?1, ?2, ?3, 0)", type, id, name);
    if (*type == 'w')
        db_run(linker->db, "DELETE FROM ftsdocs WHERE type = 'w' AND name = ?1 AND rid != ?2", name, id);
    if (*type == 'e')
        db_run(linker->db, "DELETE FROM ftsdocs WHERE type = 'e' AND rid NOT IN (SELECT objid FROM event)");
}

/* Only a colour is inherited, and a technote can give itself nothing else. */
#define DIRECT_TAG "FROM tagxref WHERE rid = ?1 AND srcid AND (srcid != rid OR type = 'ci') AND tagid = "

void event_apply_tags(struct linker *linker, int64_t rid)
{
    struct db *db = linker->db;

    db_run(db,
           "UPDATE event SET bgcolor = (SELECT value FROM tagxref WHERE rid = ?1 AND tagid = ?2 AND tagtype),"
           "  ecomment = (SELECT value " DIRECT_TAG "?3 AND tagtype),"
           "  euser = (SELECT value " DIRECT_TAG "?4 AND tagtype) WHERE objid = ?1",
           rid, TAG_BGCOLOR, TAG_COMMENT, TAG_USER);
    db_run(db,
           "UPDATE event SET omtime = coalesce(omtime, mtime),"
           "  mtime = coalesce((SELECT julianday(value) " DIRECT_TAG "?2 AND tagtype), omtime, mtime)"
           "  WHERE objid = ?1 AND EXISTS(SELECT 1 " DIRECT_TAG "?2)",
           rid, TAG_DATE);
    for (struct query row = db_query(db,
                                     "SELECT coalesce(ecomment, comment), coalesce(omtime, mtime) FROM event"
                                     "  WHERE objid = ?1 AND (type = 'ci' OR ecomment IS NOT NULL)",
                                     rid);
         query_next(&row);) {
        char *comment = ibid_copy(query_bytes(&row, 0));
        backlinks_replace(linker, comment, NULL, FROM_COMMENT, rid, query_real(&row, 1));
        free(comment);
    }
}

static int64_t milliseconds(double date)
{
    return (int64_t)(date * DAY_MS + 0.5);
}

bool are_dates_close(double parent, double child)
{
    return milliseconds(child) < milliseconds(parent) + CLOSE_MS;
}

struct close_pair {
    int64_t time, child_time;
    const struct close_pair *next; /* in which the child is the parent */
    int64_t child;
};

/* Each check-in that has a close child, with the earliest of those. */
static struct close_pair *find_close_pairs(struct db *db, struct ids *parents)
{
    struct ibid_buffer pairs = {0};

    for (struct query rows = db_query(
             db,
             "SELECT pid, parent.omtime, cid, min(child.omtime) FROM (SELECT pid, cid FROM plink UNION ALL"
             "    SELECT parentid, childid FROM cherrypick WHERE NOT isExclude)"
             "  CROSS JOIN event AS parent ON parent.objid = pid CROSS JOIN event AS child ON child.objid = "
             "cid"
             "  WHERE parent.type = 'ci' AND child.type = 'ci' AND child.omtime < parent.omtime + ?1"
             "  GROUP BY pid ORDER BY pid",
             (CLOSE_MS - 0.5) / DAY_MS);
         query_next(&rows);) {
        const struct close_pair pair = {.time = milliseconds(query_real(&rows, 1)),
                                        .child = query_integer(&rows, 2),
                                        .child_time = milliseconds(query_real(&rows, 3))};
        ids_add(parents, query_integer(&rows, 0));
        ibid_buffer_add(&pairs, ibid_span(&pair, sizeof pair));
    }
    return (void *)pairs.data;
}

/* One shift can call for another further up, so all are worked out anew. */
void close_dates_settle(struct linker *linker)
{
    struct ids parents = {0};
    struct close_pair *pairs = find_close_pairs(linker->db, &parents);

    for (size_t i = 0; i < parents.count; i++) {
        const int64_t *next = ids_find(&parents, pairs[i].child);
        pairs[i].next = next ? &pairs[next - parents.items] : NULL;
    }
    for (int round = 0; round < MOST_SHIFTS; round++) {
        for (size_t i = 0; i < parents.count; i++)
            if (pairs[i].time >= pairs[i].child_time && pairs[i].time < pairs[i].child_time + CLOSE_MS)
                pairs[i].time = pairs[i].child_time - SHIFT_MS;
        for (size_t i = 0; i < parents.count; i++)
            if (pairs[i].next)
                pairs[i].child_time = pairs[i].next->time;
    }
    for (size_t i = 0; i < parents.count; i++)
        db_run(linker->db,
               "UPDATE event SET mtime = ?2 WHERE objid = ?1 AND abs(mtime - ?2) > ?3 AND NOT EXISTS("
               "  SELECT 1 " DIRECT_TAG "?4 AND tagtype)",
               parents.items[i], (double)pairs[i].time / DAY_MS, 0.5 / DAY_MS, TAG_DATE);
    free(pairs);
    ids_free(&parents);
}
