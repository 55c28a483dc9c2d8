/* A clone gets every artifact in the order of rids, as it is stored. */
#include "engine/artifacts.h"
#include "format/compression.h"
#include "repo/content.h"

#include <inttypes.h>

enum { WITH_FILES = 2, WITH_CFILES = 3 };

#define WITH_UNREADABLE                                                                                      \
    "WITH RECURSIVE unreadable(id) AS (SELECT rid FROM phantom UNION SELECT rid FROM delta JOIN unreadable " \
    "ON srcid = id)"

enum column { RID, HASH, SIZE, IS_PRIVATE, SOURCE, SOURCE_IS_WITHHELD, STORED };

static const char select_artifacts[] =
    WITH_UNREADABLE "SELECT blob.rid, blob.uuid, blob.size, blob.rid IN private, source.uuid,"
                    "  (source.rid IN private AND blob.rid NOT IN private) OR EXISTS (SELECT 1 FROM shun "
                    "WHERE uuid = source.uuid),"
                    "  blob.content "
                    "FROM blob LEFT JOIN delta USING (rid) LEFT JOIN blob AS source ON source.rid = srcid "
                    "WHERE blob.rid >= ?2 AND blob.size >= 0 AND blob.rid NOT IN unreadable AND " IS_SHARED
                    " ORDER BY blob.rid";

struct state {
    bool is_asked;
    int64_t version; /* 0 for a bare `clone` */
    int64_t from;
};

static bool control(struct session *session, void *state, const struct card *card)
{
    (void)session;
    if (card->kind == CARD_CLONE)
        *(struct state *)state = (struct state){true, card->numbers[0], card->numbers[1]};
    return true;
}

/* Gives the payload for a row, which lasts as long as the row and `made`. */
static bool payload_of(struct repo *repo, const struct query *row, int64_t version, struct ibid_buffer *made,
                       struct ibid_span *payload)
{
    const bool is_expanded = query_integer(row, SOURCE_IS_WITHHELD);
    struct ibid_buffer plain = {0};

    *payload = query_bytes(row, STORED);
    if (version >= WITH_CFILES && !is_expanded)
        return true;
    const bool is_read =
        (is_expanded ? content_get : content_get_stored)(repo, query_integer(row, RID), &plain);
    made->size = 0;
    if (version >= WITH_CFILES)
        blob_compress(ibid_buffer_span(&plain), made);
    else
        ibid_buffer_add(made, ibid_buffer_span(&plain));
    ibid_buffer_free(&plain);
    *payload = ibid_buffer_span(made);
    return is_read;
}

static void put_word(struct ibid_buffer *out, struct ibid_span word)
{
    ibid_buffer_add(out, word);
    ibid_buffer_add_byte(out, ' ');
}

/* Most artifacts are small deltas, beside which printf is slow. */
static void put_artifact(struct ibid_buffer *out, const struct query *row, bool is_compressed,
                         struct ibid_span payload)
{
    const struct ibid_span source = query_bytes(row, SOURCE);

    if (query_integer(row, IS_PRIVATE))
        ibid_buffer_add(out, IBID_SPAN("private\n"));
    put_word(out, is_compressed ? IBID_SPAN("cfile") : IBID_SPAN("file"));
    put_word(out, query_bytes(row, HASH));
    if (source.size && !query_integer(row, SOURCE_IS_WITHHELD))
        put_word(out, source);
    if (is_compressed) {
        ibid_buffer_add_decimal(out, (uint64_t)query_integer(row, SIZE));
        ibid_buffer_add_byte(out, ' ');
    }
    ibid_buffer_add_decimal(out, payload.size);
    ibid_buffer_add_byte(out, '\n');
    ibid_buffer_add(out, payload);
    if (is_compressed && out->data[out->size - 1] != '\n')
        ibid_buffer_add_byte(out, '\n');
}

static bool send_batch(struct session *session, const struct state *state, struct query rows)
{
    struct ibid_buffer made = {0};
    struct ibid_span payload;
    int64_t next = 0;
    bool is_read = true;

    for (size_t count = 0; is_read && !next && query_next(&rows); count++) {
        if (count && session_is_full(session)) {
            next = query_integer(&rows, RID);
        } else if ((is_read = payload_of(session->repo, &rows, state->version, &made, &payload))) {
            put_artifact(session->out, &rows, state->version >= WITH_CFILES, payload);
            session->tally->artifacts.sent++;
        } else {
            ibid_fail(&session->error, "artifact %.*s is damaged", IBID_SPAN_ARGS(query_bytes(&rows, HASH)));
        }
    }
    query_end(&rows);
    ibid_buffer_free(&made);
    ibid_buffer_printf(session->out, "clone_seqno %" PRId64 "\n", next);
    return is_read;
}

static bool write_cards(struct session *session, void *given)
{
    const struct state *state = given;

    if (!state->is_asked)
        return true;
    struct query rows = db_query(&session->repo->db, select_artifacts, session->with_private, state->from);
    if (state->version >= WITH_FILES)
        return send_batch(session, state, rows);
    while (query_next(&rows))
        ibid_buffer_printf(session->out, "igot %.*s%s\n", IBID_SPAN_ARGS(query_bytes(&rows, HASH)),
                           query_integer(&rows, IS_PRIVATE) ? " 1" : "");
    return true;
}

const struct subprotocol clone_server = {
    .state_size = sizeof(struct state), .control = control, .write = write_cards};
