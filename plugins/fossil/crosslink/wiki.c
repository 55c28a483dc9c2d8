/* Wiki pages and technotes, whose versions share a tag. */
#include "crosslink/linker.h"

#include <stdlib.h>

static int64_t visible_length(const struct parsed *version)
{
    return (int64_t)strlen(version->is.text + strspn(version->is.text, " \t\n\v\f\r"));
}

void wiki_link(struct linker *linker, const struct parsed *page)
{
    const int64_t length = visible_length(page);
    const bool is_edit = page->is.parent_count && linker_expect(linker, page, page->is.parents[0]);
    char *comment = ibid_format("%c%s", !length ? '-' : is_edit ? ':' : '+', page->is.title);

    linker_set_parents(linker, page, page->is.parents, page->is.parent_count);
    ids_add(&linker->pages, tag_as(linker, page, "wiki-", page->is.title, value_integer(length)));
    event_put(linker, page, "w", value_string(comment));
    free(comment);
}

void wiki_settle(struct linker *linker, int64_t tag)
{
    const struct parsed *newest =
        linker_read(linker, db_integer(linker->db,
                                       "SELECT rid FROM tagxref WHERE tagid = ?1"
                                       "  AND mtime = (SELECT max(mtime) FROM tagxref WHERE tagid = ?1)"
                                       "  ORDER BY " REBUILD_RANK("tagxref.rid") " DESC",
                                       tag));

    if (!newest || newest->is.type != ARTIFACT_WIKI)
        return;
    backlinks_replace(linker, newest->is.text, newest->is.mimetype, FROM_WIKI, tag, newest->date);
    search_enqueue(linker, "w", newest->rid, newest->is.title);
}

void technote_link(struct linker *linker, const struct parsed *note)
{
    tags_link(linker, note);
    linker_set_parents(linker, note, note->is.parents, note->is.parent_count);
    ids_add(&linker->technotes,
            tag_as(linker, note, "event-", note->is.id, value_integer(visible_length(note))));
}

static void remove_events(struct linker *linker, const struct ids *versions)
{
    for (size_t i = 0; i < versions->count; i++)
        db_run(linker->db, "DELETE FROM event WHERE objid = ?1 AND type = 'e'", versions->items[i]);
}

/* The newest version is on the timeline. It displaces older ones only if it has a parent. */
void technote_settle(struct linker *linker, int64_t tag)
{
    struct ids versions = {0}, shown = {0};
    double newest = 0;

    ids_add_rows(&versions, db_query(linker->db,
                                     "SELECT rid FROM tagxref WHERE tagid = ?1"
                                     "  ORDER BY " REBUILD_RANK("tagxref.rid"),
                                     tag));
    remove_events(linker, &versions);
    for (size_t i = 0; i < versions.count; i++) {
        const struct parsed *note = linker_read(linker, versions.items[i]);
        if (!note || note->is.type != ARTIFACT_TECHNOTE || note->date <= newest)
            continue;
        newest = note->date;
        if (note->is.parent_count && linker_find(linker, note->is.parents[0])) {
            remove_events(linker, &shown);
            shown.count = 0;
        }
        ids_add(&shown, note->rid);
        event_put(linker, note, "e", value_string(note->is.comment));
        db_run(linker->db, "UPDATE event SET mtime = ?2, tagid = ?3 WHERE objid = ?1", note->rid,
               note->technote_date, tag);
    }
    for (size_t i = 0; i < shown.count; i++) {
        const struct parsed *note = linker_read(linker, shown.items[i]);
        if (note)
            search_enqueue(linker, "e", note->rid, note->is.comment ? note->is.comment : "");
    }
    attachments_unsettle(linker, tag);
    ids_free(&versions);
    ids_free(&shown);
}
