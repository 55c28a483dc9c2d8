/* Fossil's formats, each by itself. */
#include "fuzz.h"

#include "format/artifact.h"
#include "format/card.h"
#include "format/compression.h"
#include "format/delta.h"
#include "format/escape.h"
#include "format/links.h"
#include "format/record.h"
#include "service/nats/notice.h"

enum { SHORT_MESSAGE = 100 };

static void require_escapable(struct ibid_span word)
{
    struct ibid_buffer text = {0}, escaped = {0}, again = {0};

    unescape(word, &text);
    escape(ibid_buffer_span(&text), &escaped);
    unescape(ibid_buffer_span(&escaped), &again);
    REQUIRE(ibid_span_equal(ibid_buffer_span(&again), ibid_buffer_span(&text)));
    ibid_buffer_free(&text);
    ibid_buffer_free(&escaped);
    ibid_buffer_free(&again);
}

/* A hub's id becomes part of a subject. */
static bool is_notice(struct ibid_span body)
{
    struct notice notice;
    struct ibid_error error;

    if (!notice_read(&notice, body, &error))
        return false;
    REQUIRE(!strpbrk(notice.hub.text, " .*>\r\n"));
    return true;
}

/* The input is tried as a hub's notice too. */
FUZZ_TARGET(cards)
{
    struct ibid_buffer unpacked = {0};
    struct ibid_error error;
    const bool is_unpacked = message_unpack(input, &unpacked, &error);
    struct ibid_span rest = fuzz_copy(is_unpacked ? ibid_buffer_span(&unpacked) : IBID_SPAN(""));
    const bool accepted = is_unpacked && cards_check(rest, &error);

    unpacked.size = 0;
    const bool is_long = message_exceeds(input, SHORT_MESSAGE, &unpacked);
    REQUIRE(unpacked.size <= SHORT_MESSAGE + 1 && (!is_unpacked || is_long == (rest.size > SHORT_MESSAGE)));
    ibid_buffer_free(&unpacked);
    for (struct card card; card_next(&rest, &card);) {
        struct record record;
        for (size_t i = 0; i < card.count; i++)
            require_escapable(card.words[i]);
        if (card.kind != CARD_CONFIG)
            continue;
        record_parse(fuzz_copy(card.payload), &record);
        record_free(&record);
    }
    REQUIRE(!accepted || rest.size == 0);
    return is_notice(input) || accepted;
}

/* The first piece is the source. The second is tried as a delta, and then as a target. */
FUZZ_TARGET(delta)
{
    struct ibid_buffer rebuilt = {0}, delta = {0};
    struct ibid_span source, other;

    fuzz_piece(&input, &source);
    fuzz_piece(&input, &other);
    const bool accepted = delta_apply(source, other, &rebuilt);
    rebuilt.size = 0;
    delta_create(source, other, &delta);
    REQUIRE(delta_apply(source, fuzz_copy(ibid_buffer_span(&delta)), &rebuilt));
    REQUIRE(ibid_span_equal(ibid_buffer_span(&rebuilt), other));
    ibid_buffer_free(&rebuilt);
    ibid_buffer_free(&delta);
    return accepted;
}

FUZZ_TARGET(artifact)
{
    struct ibid_buffer links = {0};
    struct artifact artifact;

    if (!artifact_parse(input, &artifact))
        return false;
    REQUIRE(artifact.date || artifact.member_count);
    for (size_t i = 1; i < artifact.file_count; i++)
        REQUIRE(strcmp(artifact.files[i - 1].name, artifact.files[i].name) < 0);
    if (artifact.text)
        links_find(artifact.text, artifact.mimetype, &links);
    ibid_buffer_free(&links);
    artifact_free(&artifact);
    return true;
}
