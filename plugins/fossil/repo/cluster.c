#include "repo/cluster.h"

#include "repo/intake.h"

enum { FEWEST_MEMBERS = 100, USUAL_MEMBERS = 800 };

static void add_cluster(struct repo *repo, struct ibid_span members)
{
    struct ibid_buffer cluster = {0};

    ibid_buffer_add(&cluster, members);
    ibid_buffer_printf(&cluster, "Z %s\n", md5_of(members).hex);
    intake_add(repo, ibid_buffer_span(&cluster));
    ibid_buffer_free(&cluster);
}

void clusters_make(struct repo *repo)
{
    struct query rows = db_query(
        &repo->db, "SELECT uuid FROM unclustered CROSS JOIN blob USING (rid)"
                   "  WHERE size >= 0 AND rid NOT IN private"
                   "  AND NOT EXISTS (SELECT 1 FROM shun WHERE shun.uuid = blob.uuid) ORDER BY uuid");
    struct ibid_buffer lines = {0};
    size_t left = 0;

    for (; query_next(&rows); left++)
        ibid_buffer_printf(&lines, "M %.*s\n", IBID_SPAN_ARGS(query_bytes(&rows, 0)));
    for (struct ibid_span rest = ibid_buffer_span(&lines), line;
         left >= FEWEST_MEMBERS && db_try_writing(&repo->db);) {
        /* As Fossil does, the last takes a few more rather than leave a small one. */
        size_t count = left > USUAL_MEMBERS + FEWEST_MEMBERS ? USUAL_MEMBERS : left;
        const struct ibid_span before = rest;
        for (left -= count; count; count--)
            ibid_span_cut(&rest, '\n', &line);
        add_cluster(repo, ibid_span(before.data, before.size - rest.size));
    }
    ibid_buffer_free(&lines);
}
