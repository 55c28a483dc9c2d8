/* Forum posts. Each one's event has the kind of post, a colon, and the title of its thread. */
#include "crosslink/linker.h"

static const char *kind_of(const struct artifact *post, bool is_edit, bool is_reply)
{
    if (!is_reply)
        return is_edit ? "Edit:" : "Post:";
    return !*post->text ? "Delete reply:" : is_edit ? "Edit reply:" : "Reply:";
}

void forum_link(struct linker *linker, const struct parsed *post)
{
    const int64_t thread = post->is.thread ? linker_expect(linker, post, post->is.thread) : post->rid;
    const int64_t edited = post->is.parent_count ? linker_expect(linker, post, post->is.parents[0]) : 0;
    const int64_t answered = linker_expect(linker, post, post->is.in_reply_to);

    if (!linker->threads.count)
        db_script(linker->db, "CREATE TABLE IF NOT EXISTS forumpost("
                              "  fpid INTEGER PRIMARY KEY, froot INT, fprev INT, firt INT, fmtime REAL);"
                              "CREATE INDEX IF NOT EXISTS forumthread ON forumpost(froot, fmtime)");
    linker_set_parents(linker, post, post->is.parents, post->is.parent_count);
    db_run(linker->db,
           "REPLACE INTO forumpost(fpid, froot, fprev, firt, fmtime)"
           "  VALUES(?1, ?2, nullif(?3, 0), nullif(?4, 0), ?5)",
           post->rid, thread, edited, answered, post->date);
    event_put(linker, post, "f", value_string(kind_of(&post->is, edited, answered)));
    search_enqueue(linker, "f", post->rid, NULL);
    backlinks_replace(linker, post->is.text, post->is.mimetype, FROM_FORUM, post->rid, post->date);
    ids_add(&linker->threads, thread);
}

/* Fossil takes the title from whichever version of the opening post it linked last. A reply that it
 * links after that has to find the first version. */
void forum_settle(struct linker *linker, int64_t thread)
{
    const struct parsed *opening =
        linker_read(linker, db_integer(linker->db,
                                       "SELECT fpid FROM forumpost WHERE froot = ?1 AND firt IS NULL"
                                       "  ORDER BY " REBUILD_RANK("fpid") " DESC",
                                       thread));
    const char *title = !opening                                  ? NULL
                        : opening->is.title && *opening->is.title ? opening->is.title
                                                                  : "(Deleted)";

    db_run(linker->db,
           "UPDATE event SET comment = substr(comment, 1, instr(comment, ':')) || ' ' || CASE"
           "    WHEN ?2 IS NULL OR NOT EXISTS(SELECT 1 FROM forumpost WHERE fpid = ?1)"
           "      AND " REBUILD_RANK("event.objid") " > " REBUILD_RANK(
               "?3") " THEN '<i>Unknown</i>' ELSE ?2 END"
                     "  WHERE objid IN (SELECT fpid FROM forumpost WHERE froot = ?1)",
           thread, title, opening ? opening->rid : 0);
}
