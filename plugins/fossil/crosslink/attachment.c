/* Attachments. Their target counts as a wiki page until a ticket or a technote of that name is known. */
#include "crosslink/linker.h"

void attachment_link(struct linker *linker, const struct parsed *attachment)
{
    const struct artifact *is = &attachment->is;

    db_run(linker->db,
           "REPLACE INTO attachment(attachid, mtime, src, target, filename, comment, user)"
           "  VALUES(?1, ?2, ?3, ?4, ?5, coalesce(?6, ''), ?7)",
           attachment->rid, attachment->date, is->attachment_source, is->attachment_target,
           is->attachment_name, is->comment, is->user);
    /* Fossil stores these dates rounded, by less than half a millisecond. */
    db_run(linker->db,
           "UPDATE attachment SET isLatest = mtime + 5e-9 >"
           "    (SELECT max(mtime) FROM attachment WHERE target = ?1 AND filename = ?2)"
           "  WHERE target = ?1 AND filename = ?2 AND (isLatest OR attachid = ?3)",
           is->attachment_target, is->attachment_name, attachment->rid);
    ids_add(&linker->attachments, attachment->rid);
}

void attachments_unsettle(struct linker *linker, int64_t tag)
{
    ids_add_rows(&linker->attachments, db_query(linker->db,
                                                "SELECT attachid FROM tag JOIN attachment"
                                                "  ON target = substr(tagname, instr(tagname, '-') + 1)"
                                                "  WHERE tagid = ?1",
                                                tag));
}

static int64_t tag_of_target(struct linker *linker, const char *prefix, const char *target)
{
    return spells_hash(ibid_span_of(target))
               ? db_integer(linker->db, "SELECT tagid FROM tag WHERE tagname = ?1 || ?2", prefix, target)
               : 0;
}

/* Fossil words a deletion from a technote differently until it links another version of that. */
static bool follows_all_versions(struct linker *linker, int64_t rid, int64_t technote)
{
    return !db_integer(
        linker->db,
        "SELECT 1 FROM tagxref WHERE tagid = ?1 AND " REBUILD_RANK("tagxref.rid") " > " REBUILD_RANK("?2"),
        technote, rid);
}

void attachment_settle(struct linker *linker, int64_t rid)
{
    const struct parsed *attachment = linker_read(linker, rid);
    struct ibid_buffer comment = {0};

    if (!attachment)
        return;
    const char *name = attachment->is.attachment_name, *target = attachment->is.attachment_target;
    const int64_t ticket = tag_of_target(linker, "tkt-", target);
    const int64_t technote = ticket ? 0 : tag_of_target(linker, "event-", target);
    if (attachment->is.attachment_source)
        describe(linker, &comment, "Add attachment [/artifact/%u|%h] to ", attachment->is.attachment_source,
                 name);
    else if (technote && follows_all_versions(linker, rid, technote))
        describe(linker, &comment, "Delete attachment \"/artifact/%u|%h\" from ", name, name);
    else
        describe(linker, &comment, "Delete attachment \"%h\" from ", name);
    describe(linker, &comment,
             ticket     ? "ticket [%l]"
             : technote ? "tech note [/technote/%l]"
                        : "wiki page [%h]",
             target);
    event_put(linker, attachment,
              ticket     ? "t"
              : technote ? "e"
                         : "w",
              value_text(ibid_buffer_span(&comment)));
    ibid_buffer_free(&comment);
}
