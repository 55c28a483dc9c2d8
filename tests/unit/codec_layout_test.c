#include "codec_rig.h"

static bool overlap(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    (void)settings;
    ibid_field(out, body);
    ibid_field(out, ibid_span(body.data, 1));
    return true;
}

/* Marks the span that the settings give, as an offset from the body and a size. */
static bool mark_as_told(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    const ptrdiff_t *place = settings;

    ibid_field(out, ibid_span(body.data + place[0], (size_t)place[1]));
    return true;
}

static bool key_as_told(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    const ptrdiff_t *place = settings;

    ibid_key(out, ibid_span(body.data + place[0], (size_t)place[1]));
    ibid_field(out, body);
    return true;
}

static bool decline_late(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    (void)settings;
    ibid_field(out, body);
    return false;
}

static bool key_and_integer(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    (void)settings;
    ibid_integer_field(out, ibid_span(body.data, 2), IBID_SIGNED);
    ibid_key(out, ibid_span(body.data, 2));
    ibid_record(out);
    ibid_key(out, ibid_span(body.data, 2));
    ibid_key(out, body);
    ibid_integer_field(out, ibid_span_after(body, 2), IBID_SIGNED);
    return true;
}

static bool fields_are(const struct document *document, const struct layout *layout, const char *expected)
{
    struct ibid_buffer fields = {0};

    for (const struct field *field = layout->fields; field < layout->fields + layout->count; field++)
        ibid_buffer_printf(&fields, "[%.*s]", (int)field->size, document->text.data + field->offset);
    const bool same = ibid_span_is(ibid_buffer_span(&fields), expected);
    ibid_buffer_free(&fields);
    return same;
}

static void note_rule(void *rules, const struct violation *violation)
{
    *(unsigned *)rules |= 1U << violation->rule;
}

/* Asserts that `first` breaks just these rules, which has one bit for each. */
static struct layout *lay_out_before_json(const struct document *document, const struct ibid_handler *first,
                                          const void *settings, unsigned rules)
{
    const struct handler_list handlers = {
        2, {&(struct handler){.plugin = first, .settings = settings}, json_and_raw()->items[0]}};
    unsigned broken = 0;

    struct layout *layout =
        layout_observed(document->text, &document->message, &handlers,
                        &(struct layout_observer){.see_violation = note_rule, .context = &broken});
    CU_ASSERT(broken == rules);
    return layout;
}

TEST(a_head_splits_into_path_query_values_and_header_values)
{
    struct document *request = document_of("GET /a/b?x=1&flag&y= HTTP/1.1\r\nHost: shore\r\n\r\n");

    CU_ASSERT(fields_are(request, request->layout, "[/a/b][1][flag][][shore]"));
    CU_ASSERT(request->layout->head_count == 5 && !request->layout->handler && !request->layout->opaque);
    document_release(request);
}

TEST(a_body_that_only_raw_takes_is_opaque)
{
    struct document *reply = document_of("200\r\n\r\n\x01\x02");

    CU_ASSERT(reply->layout->opaque && reply->layout->handler == json_and_raw()->items[1]->plugin);
    CU_ASSERT(fields_are(reply, reply->layout, "[200]"));
    document_release(reply);
}

TEST(a_handler_that_marks_nonsense_falls_to_the_next)
{
    static const struct {
        struct ibid_handler handler;
        ptrdiff_t place[2];
        unsigned rules;
    } careless[] = {
        {{.name = "overlap", .split = overlap}, {0}, 1U << RULE_FIELD_ORDER},
        {{.name = "late", .split = decline_late}, {0}, 0},
        {{.name = "field", .split = mark_as_told}, {-1, 2}, 1U << RULE_FIELD_IN_BODY},
        {{.name = "field", .split = mark_as_told}, {1, 6}, 1U << RULE_FIELD_IN_BODY},
        {{.name = "field", .split = mark_as_told}, {1, -1}, 1U << RULE_FIELD_IN_BODY},
        {{.name = "key", .split = key_as_told}, {-1, 2}, 1U << RULE_KEY_IN_BODY},
        {{.name = "key", .split = key_as_told}, {1, 6}, 1U << RULE_KEY_IN_BODY},
        {{.name = "key", .split = key_as_told}, {1, -1}, 1U << RULE_KEY_IN_BODY},
    };
    struct document *reply = document_of("200\r\n\r\n[1, 2]");

    for (size_t i = 0; i < IBID_COUNT_OF(careless); i++) {
        struct layout *layout =
            lay_out_before_json(reply, &careless[i].handler, careless[i].place, careless[i].rules);
        CU_ASSERT(layout->handler == reply->layout->handler && fields_are(reply, layout, "[200][1][2]"));
        layout_free(layout);
    }
    document_release(reply);
}

static bool mark_each_byte(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    (void)settings;
    for (size_t at = 0; at < body.size; at++)
        ibid_field(out, ibid_span(body.data + at, 1));
    return true;
}

TEST(past_1048576_fields_with_the_heads_the_next_handler_is_tried)
{
    const struct ibid_handler bytewise = {.name = "bytewise", .split = mark_each_byte};

    for (int fields = 1048576; fields <= 1048577; fields++) {
        struct document *reply = document_of("200\r\n\r\n[%*d]", fields - 3, 7);
        struct layout *layout =
            lay_out_before_json(reply, &bytewise, NULL, fields == 1048576 ? 0 : 1U << RULE_FIELD_COUNT);
        CU_ASSERT(fields == 1048576 ? layout->count == 1048576 : fields_are(reply, layout, "[200][7]"));
        layout_free(layout);
        document_release(reply);
    }
}

TEST(a_record_keeps_its_first_key_and_an_integer_has_at_most_eight_bytes)
{
    struct document *reply = document_of("200\r\n\r\nab123456789");
    struct layout *layout =
        lay_out_before_json(reply, &(struct ibid_handler){.name = "wide", .split = key_and_integer}, NULL,
                            1U << RULE_INTEGER_SIZE);

    CU_ASSERT_FATAL(fields_are(reply, layout, "[200][ab][123456789]"));
    CU_ASSERT(layout->fields[1].flags == (FIELD_BEGINS_RECORD | FIELD_INTEGER | IBID_SIGNED));
    CU_ASSERT(layout->fields[2].flags == FIELD_BEGINS_RECORD);
    CU_ASSERT(layout->fields[1].key != 0 && layout->fields[1].key == layout->fields[2].key);
    layout_free(layout);
    document_release(reply);
}
