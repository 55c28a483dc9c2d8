#include "reply.h"

#include "fields.h"

#include <inttypes.h>

/* Such a reply's Content-Length is information, not framing. */
static bool describes_absent_body(unsigned status, const struct exchange_flags *flags)
{
    return status == 304 || (flags->is_head && status != 101 && status != 204);
}

static unsigned hop_fields_of(unsigned status, const struct exchange_flags *flags)
{
    const unsigned kept = status == 101                          ? FIELD_UPGRADE
                          : describes_absent_body(status, flags) ? FIELD_CONTENT_LENGTH
                                                                 : 0;
    return FIELDS_OF_HOP & ~kept;
}

/* Some origins then send the body after all, and it could be taken for the next reply. */
static bool announces_absent_body(const struct part *part)
{
    struct ibid_span length;

    if (part->head.length != 0)
        return false;
    return (part->kinds & FIELD_TRANSFER_ENCODING) ||
           (ibid_headers_find(part->head.headers, "Content-Length", &length) && !ibid_span_is(length, "0"));
}

bool reply_accept(struct part *part, struct ibid_buffer *scratch, struct exchange_flags *flags)
{
    const unsigned status = part->head.status;
    const unsigned removed = part->kinds & hop_fields_of(status, flags);

    flags->keep_alive = part->keep_alive && status != 101 && !announces_absent_body(part);
    if (status == 101 && !flags->upgrading)
        part->error = (struct ibid_fault){502, "it changes protocol unasked"};
    else if (removed && !fields_remove(scratch, removed))
        part->error = (struct ibid_fault){502, "Connection names too many headers"};
    part->head.headers = ibid_buffer_span(scratch);
    return !part->error.why;
}

static enum framing framing_of(const struct ibid_head *head, unsigned kinds,
                               const struct exchange_flags *flags)
{
    const bool has_length = head->length != IBID_UNKNOWN_LENGTH;

    if (head->status == 101)
        return FRAMING_UNTIL_CLOSE;
    if (flags->is_head || head->status == 204 || head->status == 304)
        return FRAMING_NO_BODY;
    if (flags->is_version_1_0)
        return has_length ? FRAMING_LENGTH : FRAMING_UNTIL_CLOSE;
    return has_length && !(kinds & FIELD_TRAILER) ? FRAMING_LENGTH : FRAMING_CHUNKS;
}

static struct ibid_span connection_header(unsigned status, const struct exchange_flags *flags)
{
    if (status == 101)
        return IBID_SPAN("Connection: Upgrade\r\n");
    if (!flags->keep_alive)
        return IBID_SPAN("Connection: close\r\n");
    return flags->is_version_1_0 ? IBID_SPAN("Connection: keep-alive\r\n") : IBID_SPAN("");
}

bool reply_write(struct writer *writer, const struct ibid_head *head, struct exchange_flags *flags)
{
    const unsigned status = head->status;
    unsigned kinds;

    if (!(status == 101 ? flags->upgrading : status >= 200 && status <= 999) ||
        !fields_survey(head->headers, &kinds))
        return false;
    const enum framing framing = framing_of(head, kinds, flags);
    if (framing == FRAMING_UNTIL_CLOSE)
        flags->keep_alive = false;

    writer_put(writer, IBID_SPAN("HTTP/1.1 "));
    writer_put_decimal(writer, status);
    writer_put(writer, IBID_SPAN(" "));
    writer_put(writer, ibid_span_of(parser_reason_phrase(status)));
    writer_put(writer, IBID_SPAN("\r\n"));
    writer_put_headers(writer, head->headers, kinds & hop_fields_of(status, flags));
    writer_put(writer, connection_header(status, flags));
    /* An answerer may treat HEAD as GET, and leave the rest to us. */
    if (describes_absent_body(status, flags) && !(kinds & FIELD_CONTENT_LENGTH) && head->length > 0 &&
        head->length != IBID_UNKNOWN_LENGTH)
        writer_put_length(writer, head->length);
    writer_begin_body(writer, framing, head->length);
    return true;
}

/* The text may be a peer's, and no budget takes longer than a month to renew. */
static uint64_t seconds_to_wait(const char *why)
{
    enum { USUAL = 5, LONGEST = 31 * 86400 };
    const char *last = strrchr(why, ';');
    uint64_t seconds;

    if (!last || !ibid_span_starts_with(ibid_span_of(last), IBID_RETRY_AFTER))
        return USUAL;
    const char *digits = last + strlen(IBID_RETRY_AFTER);
    const size_t count = strspn(digits, "0123456789");
    if (strcmp(digits + count, " s") != 0 || !ibid_span_to_number(ibid_span(digits, count), &seconds))
        return USUAL;
    return seconds < LONGEST ? seconds : LONGEST;
}

void reply_write_fault(struct writer *writer, const struct ibid_fault *fault, time_t date,
                       struct exchange_flags *flags)
{
    const bool is_error = fault->status >= 400 && fault->status <= 599 && fault->status != IBID_CANCELLED;
    const struct ibid_span why = ibid_span_of(fault->why);
    struct ibid_head head = {.status = is_error ? fault->status : 502, .length = why.size + 1};
    struct ibid_buffer headers = {0};

    ibid_headers_add_date(&headers, date);
    ibid_headers_add(&headers, IBID_SPAN("Content-Type"), IBID_SPAN("text/plain; charset=utf-8"));
    ibid_headers_add(&headers, IBID_SPAN("X-Content-Type-Options"), IBID_SPAN("nosniff"));
    ibid_headers_add(&headers, IBID_SPAN("Cache-Control"), IBID_SPAN("no-store"));
    if (head.status == 503)
        ibid_buffer_printf(&headers, "Retry-After: %" PRIu64 "\r\n", seconds_to_wait(fault->why));
    head.headers = ibid_buffer_span(&headers);
    reply_write(writer, &head, flags);
    writer_data(writer, why);
    writer_data(writer, IBID_SPAN("\n"));
    writer_end(writer, IBID_SPAN(""));
    ibid_buffer_free(&headers);
}
