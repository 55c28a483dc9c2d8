/* `tagxref`. Of the tags that are put directly on an artifact, the newest of each name counts. For any other
 * name it inherits its primary parent's row, if that propagates; inherited rows have srcid 0. */
#include "crosslink/linker.h"

#include "repo/content.h"

#include <stdlib.h>

enum tag_type { CANCELLING, SINGLE, PROPAGATING };

static int64_t tag_id(struct db *db, const char *name)
{
    const int64_t id = db_integer(db, "SELECT tagid FROM tag WHERE tagname = ?1", name);

    if (id || !db_run(db, "INSERT INTO tag(tagname) VALUES(?1)", name))
        return id;
    return sqlite3_last_insert_rowid(db->handle);
}

static void apply(struct linker *linker, const struct parsed *source, int64_t target, int64_t tag,
                  enum tag_type type, struct value value)
{
    if (db_integer(linker->db,
                   "SELECT 1 FROM tagxref WHERE rid = ?1 AND tagid = ?2 AND srcid AND mtime >= ?3"
                   "  AND (mtime > ?3 OR " REBUILD_RANK("tagxref.srcid") " <= " REBUILD_RANK("?4") ")",
                   target, tag, source->date, source->rid))
        return;
    /* A cluster has no date. */
    db_run(linker->db,
           "REPLACE INTO tagxref(tagid, tagtype, srcid, origid, value, mtime, rid)"
           "  VALUES(?1, ?2, ?3, ?4, ?5, coalesce(nullif(?6, 0), julianday()), ?4)",
           tag, type, source->rid, target, value, source->date);
    ids_add(&linker->tagged, target);
    if (tag == TAG_PRIVATE)
        content_set_private(linker->repo, target, true);
    linker->has_private_tags |= tag == TAG_PRIVATE;
    if (tag == TAG_PARENT)
        ids_add(&linker->lineages, target);
    /* Without its own date, a check-in may have to be moved before its child again. */
    linker->has_close_dates |= tag == TAG_DATE && type == CANCELLING;
}

void tags_link(struct linker *linker, const struct parsed *artifact)
{
    for (size_t i = 0; i < artifact->is.tag_count; i++) {
        const struct artifact_tag *tag = &artifact->is.tags[i];
        const int64_t target =
            *tag->target == '*' ? artifact->rid : linker_expect(linker, artifact, tag->target);
        const enum tag_type type = *tag->name == '-' ? CANCELLING : *tag->name == '+' ? SINGLE : PROPAGATING;
        if (target)
            apply(linker, artifact, target, tag_id(linker->db, tag->name + 1), type,
                  value_string(tag->value));
    }
}

int64_t tag_as(struct linker *linker, const struct parsed *artifact, const char *prefix, const char *name,
               struct value value)
{
    char *whole = ibid_format("%s%s", prefix, name);
    const int64_t tag = tag_id(linker->db, whole);

    free(whole);
    apply(linker, artifact, artifact->rid, tag, SINGLE, value);
    return tag;
}

/* Whether that changed anything. */
static bool inherit(struct db *db, int64_t rid, int64_t parent)
{
    const int64_t lost = db_run(db,
                                "DELETE FROM tagxref AS own WHERE rid = ?1 AND srcid = 0 AND NOT EXISTS("
                                "  SELECT 1 FROM tagxref WHERE rid = ?2 AND tagid = own.tagid AND tagtype = 2"
                                "    AND origid = own.origid AND mtime = own.mtime AND value IS own.value)",
                                rid, parent);
    const int64_t gained =
        db_run(db,
               "INSERT OR IGNORE INTO tagxref(tagid, tagtype, srcid, origid, value, mtime, rid)"
               "  SELECT tagid, 2, 0, origid, value, mtime, ?1 FROM tagxref WHERE rid = ?2 AND tagtype = 2",
               rid, parent);

    return lost || gained;
}

struct step {
    int64_t rid, parent;
    double date;
};

static void push_step(struct ibid_buffer *steps, struct step step)
{
    ibid_buffer_add(steps, ibid_span(&step, sizeof step));
}

static int newest_first(const void *first, const void *second)
{
    const double a = ((const struct step *)first)->date, b = ((const struct step *)second)->date;
    return (a < b) - (a > b);
}

/* The unsettled artifacts whose parents are not. The oldest is taken first, so that one walk down mostly
 * does for those below it too. */
static void push_starts(struct linker *linker, struct ibid_buffer *steps)
{
    for (size_t i = 0; i < linker->tagged.count; i++) {
        struct step step = {.rid = linker->tagged.items[i]};
        for (struct query row =
                 db_query(linker->db, "SELECT pid, mtime FROM plink WHERE cid = ?1 AND isprim", step.rid);
             query_next(&row);)
            step = (struct step){step.rid, query_integer(&row, 0), query_real(&row, 1)};
        if (!ids_find(&linker->tagged, step.parent))
            push_step(steps, step);
    }
    if (steps->size)
        qsort(steps->data, steps->size / sizeof(struct step), sizeof(struct step), newest_first);
}

void tags_settle(struct linker *linker)
{
    struct ibid_buffer steps = {0};

    ids_sort(&linker->tagged);
    bool *is_visited = ibid_alloc(linker->tagged.count + 1);
    push_starts(linker, &steps);
    for (struct step step; steps.size;) {
        steps.size -= sizeof step;
        memcpy(&step, steps.data + steps.size, sizeof step);
        const int64_t *tagged = ids_find(&linker->tagged, step.rid);
        const bool is_unsettled = tagged && !is_visited[tagged - linker->tagged.items];
        if (!inherit(linker->db, step.rid, step.parent) && !is_unsettled)
            continue;
        if (tagged)
            is_visited[tagged - linker->tagged.items] = true;
        event_apply_tags(linker, step.rid);
        ids_add(&linker->leaves, step.rid);
        ids_add_rows(&linker->leaves, db_query(linker->db, "SELECT pid FROM plink WHERE cid = ?1", step.rid));
        for (struct query children =
                 db_query(linker->db, "SELECT cid FROM plink WHERE pid = ?1 AND isprim", step.rid);
             query_next(&children);)
            push_step(&steps, (struct step){.rid = query_integer(&children, 0), .parent = step.rid});
    }
    free(is_visited);
    ibid_buffer_free(&steps);
    ids_free(&linker->tagged);
}

/* A file is private if only check-ins with a `private` tag have it. */
void private_tags_settle(struct linker *linker)
{
    struct ids hidden = {0};

    ids_add_rows(
        &hidden,
        db_query(linker->db,
                 "WITH tagged AS (SELECT rid FROM tagxref WHERE tagid = ?1 AND tagtype)"
                 "  SELECT rid FROM tagged UNION SELECT fid FROM mlink AS own WHERE mid IN tagged AND fid"
                 "    AND NOT EXISTS(SELECT 1 FROM mlink WHERE fid = own.fid AND +mid NOT IN tagged)",
                 TAG_PRIVATE));
    for (size_t i = 0; i < hidden.count; i++)
        content_set_private(linker->repo, hidden.items[i], true);
    ids_free(&hidden);
}
