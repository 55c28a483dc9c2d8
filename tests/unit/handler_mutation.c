/* What `ibid test-handler` cannot judge: whether a slightly damaged body is rightly called equal. jansson
 * gives a second opinion on JSON. */
#include "handler_rig.h"

#include <jansson.h>
#include <stdlib.h>

enum { ROUNDS = 10000 };

static const char json_sample[] =
    "{\"id\":12,\"a\":[0.5,-3e2,1.0000000001,true,null,{}],\"b\":{\"x\":\"é\\n\\u00e9\",\"y\":[[]]}}";
static const char json_reordered[] =
    "{\"id\":12, \"b\":{\"y\":[ [] ],\"x\":\"\\u00e9\\né\"}, \"a\":[0.50,-300,1,true,null,{}]}";

/* Changes, adds or removes a few bytes, and now and then cuts the body short. The caller frees the result. */
static struct ibid_buffer mutate(const char *sample, uint64_t *seed)
{
    static const char bytes[] = "   \n\r\t\"'\\{}[]<>/!?-=:,.#0019eu\xc3\xff";
    const size_t size = strlen(sample);
    struct ibid_buffer body = {0};

    for (size_t i = 0; i < size; i++) {
        const enum { CHANGE, ADD, REMOVE } edit = random_below(seed, 2 * size);
        if (edit == CHANGE || edit == ADD)
            ibid_buffer_add_byte(&body, (unsigned char)bytes[random_below(seed, sizeof bytes)]);
        if (edit != CHANGE && edit != REMOVE)
            ibid_buffer_add_byte(&body, (unsigned char)sample[i]);
    }
    if (body.size && random_below(seed, 8) == 0)
        body.size = 1 + random_below(seed, body.size);
    return body;
}

static json_t *parse(struct ibid_span body)
{
    return json_loadb(body.data, body.size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

static bool mean_the_same(json_t *a, json_t *b)
{
    const char *name;
    json_t *value;
    bool agree = true;

    if (json_is_real(a) && json_is_real(b)) {
        const double difference = json_real_value(a) - json_real_value(b);
        return difference < 1.001e-9 && difference > -1.001e-9;
    }
    if (json_is_array(a) && json_is_array(b)) {
        for (size_t i = 0; i < json_array_size(a); i++)
            agree &= mean_the_same(json_array_get(a, i), json_array_get(b, i));
        return agree && json_array_size(a) == json_array_size(b);
    }
    if (json_is_object(a) && json_is_object(b)) {
        json_object_foreach(a, name, value) agree &= mean_the_same(value, json_object_get(b, name));
        return agree && json_object_size(a) == json_object_size(b);
    }
    return json_equal(a, b);
}

TEST(json_agrees_with_jansson_on_damaged_bodies)
{
    const struct ibid_span held = ibid_span_of(json_sample);
    json_t *held_value = parse(held);
    uint64_t seed = 1;
    int equal_count = 0;

    for (int round = 0; round < ROUNDS; round++) {
        struct ibid_buffer body = mutate(round % 2 ? json_sample : json_reordered, &seed);
        const struct ibid_span fresh = ibid_buffer_span(&body);
        /* jansson 2.14 overlooks a NUL after a number or literal. */
        json_t *fresh_value = fresh.size && memchr(fresh.data, '\0', fresh.size) ? NULL : parse(fresh);
        CU_ASSERT(claims("json", fresh) || !fresh_value);
        if (spans_equal("json", held, fresh)) {
            CU_ASSERT(mean_the_same(held_value, fresh_value));
            equal_count++;
        }
        json_decref(fresh_value);
        ibid_buffer_free(&body);
    }
    CU_ASSERT(equal_count > ROUNDS / 10 && equal_count < ROUNDS / 2);
    json_decref(held_value);
}

/* The bytes that no change to the form of a tag can add or remove, in order. The caller frees them. */
static char *substance_of(struct ibid_span body)
{
    char *substance = ibid_alloc(body.size + 1);

    for (size_t from = 0, to = 0; from < body.size; from++)
        if (!strchr(" \t\r\n\"'/", body.data[from]))
            substance[to++] = body.data[from];
    return substance;
}

static void damage_markup(const char *handler, const char *sample)
{
    const struct ibid_span held = ibid_span_of(sample);
    char *held_substance = substance_of(held);
    uint64_t seed = 2;

    CU_ASSERT(goes_to(handler, sample));
    for (int round = 0; round < ROUNDS; round++) {
        struct ibid_buffer body = mutate(sample, &seed);
        const struct ibid_span fresh = ibid_buffer_span(&body);
        const bool claimed = claims(handler, fresh);
        if (spans_equal(handler, held, fresh)) {
            char *substance = substance_of(fresh);
            CU_ASSERT(claimed && strcmp(substance, held_substance) == 0);
            free(substance);
        }
        ibid_buffer_free(&body);
    }
    free(held_substance);
}

TEST(markup_survives_damage_and_never_takes_it_for_equal)
{
    damage_markup(
        "xml",
        "<?xml v?><!DOCTYPE r [<!A \"b\">]><r a=\"1\" b=''><!--c--><e id=\"2\"/><n></n><![CDATA[x]]>t</r>");
    damage_markup("html",
                  "<!doctype html><p id=1 hidden b=\"2\">a < b<br/><script>a<b</script><!--c--><td></td>");
}
