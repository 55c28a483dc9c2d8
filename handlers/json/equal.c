/* The two bodies are read in step, so the first real difference ends the work. Only where member names part
 * ways is the rest of that one object held in memory and sorted. */
#include "equal.h"

#include "scalars.h"
#include "scanner.h"

#include <ibid/buffer.h>
#include <stdlib.h>

/* A tree is an array of these in document order. */
struct node {
    struct json_token token;
    size_t extent; /* this node and its descendants */
};

/* One of the two bodies. */
struct side {
    struct json_scanner scanner;
    struct json_token token;
    struct ibid_buffer tree;
    struct ibid_buffer queue; /* of struct visit; the two sides' queues pair off */
};

struct visit {
    const struct node *node;
};

static bool values_match(const struct json_token *a, const struct json_token *b)
{
    if (a->kind != b->kind)
        return false;
    if (a->kind == JSON_NUMBER)
        return json_numbers_equal(a->text, b->text);
    return json_strings_equal(a->text, b->text);
}

static struct node *nodes_of(const struct side *side)
{
    return (struct node *)(void *)side->tree.data;
}

static struct visit *visits_of(const struct side *side)
{
    return (struct visit *)(void *)side->queue.data;
}

static size_t visit_count(const struct side *side)
{
    return side->queue.size / sizeof(struct visit);
}

static void add_node(struct side *side, struct json_token token)
{
    const struct node node = {token, 1};
    ibid_buffer_add(&side->tree, ibid_span(&node, sizeof node));
}

static void add_visit(struct side *side, const struct node *node)
{
    const struct visit visit = {node};
    ibid_buffer_add(&side->queue, ibid_span(&visit, sizeof visit));
}

/* Makes a tree of the current member and those after it, and queues its root. */
static bool read_rest_of_object(struct side *side)
{
    size_t open[MAX_DEPTH] = {0};
    size_t depth = 1;

    side->tree.size = side->queue.size = 0;
    add_node(side, (struct json_token){.kind = JSON_OBJECT});
    for (; side->token.kind != JSON_MALFORMED; json_next(&side->scanner, &side->token)) {
        const size_t count = side->tree.size / sizeof(struct node);
        if (side->token.kind != JSON_CLOSE) {
            add_node(side, side->token);
            if (json_is_container(side->token.kind))
                open[depth++] = count;
            continue;
        }
        depth--;
        nodes_of(side)[open[depth]].extent = count - open[depth];
        if (depth == 0) {
            add_visit(side, nodes_of(side));
            return true;
        }
    }
    return false;
}

static int compare_names(const void *a, const void *b)
{
    const struct visit *x = a, *y = b;
    return json_compare_strings(x->node->token.name, y->node->token.name);
}

/* Queues elements in order and members by name. False if a name may be a repeat, which makes order matter. */
static bool queue_children(struct side *side, const struct node *parent)
{
    const size_t first = visit_count(side);

    for (const struct node *child = parent + 1; child < parent + parent->extent; child += child->extent) {
        if (!json_string_is_sound(child->token.name))
            return false;
        add_visit(side, child);
    }
    if (parent->token.kind != JSON_OBJECT)
        return true;
    struct visit *members = visits_of(side) + first;
    const size_t count = visit_count(side) - first;
    qsort(members, count, sizeof *members, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&members[i - 1], &members[i]) == 0)
            return false;
    return true;
}

static bool remaining_members_match(struct side *held, struct side *fresh)
{
    if (!read_rest_of_object(held) || !read_rest_of_object(fresh))
        return false;
    for (size_t i = 0; i < visit_count(held); i++) {
        const struct node *a = visits_of(held)[i].node, *b = visits_of(fresh)[i].node;
        if (!json_strings_equal(a->token.name, b->token.name) || !values_match(&a->token, &b->token) ||
            !queue_children(held, a) || !queue_children(fresh, b) || visit_count(held) != visit_count(fresh))
            return false;
    }
    return true;
}

static bool sides_match(struct side *held, struct side *fresh)
{
    do {
        if (json_next(&held->scanner, &held->token) == JSON_MALFORMED ||
            json_next(&fresh->scanner, &fresh->token) == JSON_MALFORMED)
            return false;
        const bool in_step = json_strings_equal(held->token.name, fresh->token.name);
        if (!(in_step ? values_match(&held->token, &fresh->token) : remaining_members_match(held, fresh)))
            return false;
    } while (held->token.kind != JSON_END);
    return true;
}

bool json_equal(const void *settings, struct ibid_span held, struct ibid_span fresh)
{
    struct side sides[2] = {0};

    (void)settings;
    json_start(&sides[0].scanner, held);
    json_start(&sides[1].scanner, fresh);
    const bool equal = sides_match(&sides[0], &sides[1]);
    for (size_t i = 0; i < IBID_COUNT_OF(sides); i++) {
        ibid_buffer_free(&sides[i].tree);
        ibid_buffer_free(&sides[i].queue);
    }
    return equal;
}
