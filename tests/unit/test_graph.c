// The DAG by itself: which edges ranges give, how damage spreads, and that nodes leave no trace.
#include "base/allocate.h"
#include "daemon/graph/damage.h"
#include "tests/sim/random.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define SIZE 100
#define MAX_NODES 64

struct fixture {
    struct resource resource;
    bool reads_overlap;
    size_t count;
    struct node nodes[MAX_NODES];
    struct use uses[MAX_NODES];
    bool has_left[MAX_NODES];
};

static struct node *add(struct fixture *fixture, enum access access, uint64_t begin, uint64_t end)
{
    size_t index = fixture->count++;
    fixture->uses[index] = (struct use){&fixture->resource, begin, end, access, false};
    fixture->nodes[index] =
        (struct node){.number = index + 1, .use_count = 1, .uses = &fixture->uses[index]};
    fixture->has_left[index] = false;
    graph_add(&fixture->nodes[index], fixture->reads_overlap);
    return &fixture->nodes[index];
}

static void leave(struct fixture *fixture, struct node *node)
{
    struct list cut_edges;
    list_init(&cut_edges);
    graph_remove(node, &cut_edges);
    list_each(edge, &cut_edges, struct edge, link) {
        assert_null(edge->parent);
        assert_true(edge->child->parents_left < edge->child->parent_count);
    }
    node_fini(node);
    fixture->has_left[node->number - 1] = true;
}

static void empty(struct fixture *fixture)
{
    for (size_t i = 0; i < fixture->count; i++) {
        if (!fixture->has_left[i]) {
            leave(fixture, &fixture->nodes[i]);
        }
    }
    fixture->count = 0;
    assert_null(fixture->resource.order.first->next);
}

static int set_up(void **state)
{
    struct fixture *fixture = allocate(sizeof(*fixture));
    resource_init(&fixture->resource, SIZE);
    fixture->reads_overlap = true;
    *state = fixture;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    empty(fixture);
    resource_fini(&fixture->resource);
    free(fixture);
    return 0;
}

// Nodes are named by digits, from 1.
static void assert_parents(const struct node *node, const char *expected)
{
    char parents[MAX_NODES] = "";
    for (size_t i = 0; i < node->parent_count; i++) {
        parents[i] = (char)('0' + node->parents[i].parent_number);
    }
    assert_string_equal(parents, expected);
}

static void only_ranges_that_overlap_give_edges(void **state)
{
    assert_parents(add(*state, ACCESS_OUT, 50, SIZE), "");
    assert_parents(add(*state, ACCESS_OUT, 0, 50), "");
    assert_parents(add(*state, ACCESS_IN, 0, 50), "2");
    assert_parents(add(*state, ACCESS_IN, 49, 51), "12");
    assert_parents(add(*state, ACCESS_INOUT, 51, 52), "1");
}

static void a_write_follows_the_readers_or_else_the_writer(void **state)
{
    add(*state, ACCESS_OUT, 0, SIZE);
    for (int i = 0; i < 5; i++) {
        assert_parents(add(*state, ACCESS_IN, 0, 60), "1");
    }
    assert_parents(add(*state, ACCESS_OUT, 0, 10), "23456");
    assert_parents(add(*state, ACCESS_OUT, 5, 70), "1234567");
    assert_parents(add(*state, ACCESS_OUT, 5, 70), "8");
}

static void without_const_readers_form_a_chain(void **state)
{
    ((struct fixture *)*state)->reads_overlap = false;
    add(*state, ACCESS_IN, 0, SIZE);
    assert_parents(add(*state, ACCESS_IN, 0, SIZE), "1");
    assert_parents(add(*state, ACCESS_IN, 0, SIZE), "2");
}

static void a_node_that_has_left_is_no_parent(void **state)
{
    struct node *writer = add(*state, ACCESS_OUT, 0, SIZE);
    struct node *reader = add(*state, ACCESS_IN, 0, 10);
    leave(*state, writer);
    assert_int_equal(reader->parents_left, 0);
    assert_parents(add(*state, ACCESS_IN, 0, 20), "");
    leave(*state, reader);
    assert_parents(add(*state, ACCESS_OUT, 0, SIZE), "3");
}

static bool uses_conflict(const struct use *left, const struct use *right)
{
    return left->begin < right->end && right->begin < left->end &&
           (left->access | right->access) & ACCESS_OUT;
}

// Every edge is a conflict, and every conflict with a node still there is a path.
static void check_ancestors(const struct fixture *fixture, const struct node *node,
                            uint64_t *ancestors)
{
    size_t index = node->number - 1;
    ancestors[index] = 0;
    for (size_t i = 0; i < node->parent_count; i++) {
        size_t parent = node->parents[i].parent_number - 1;
        assert_true(uses_conflict(&fixture->uses[parent], node->uses));
        ancestors[index] |= ancestors[parent] | (uint64_t)1 << parent;
    }
    for (size_t i = 0; i < index; i++) {
        if (!fixture->has_left[i] && uses_conflict(&fixture->uses[i], node->uses)) {
            assert_true(ancestors[index] >> i & 1);
        }
    }
}

static void random_graphs_are_exact_and_leave_one_range(void **state)
{
    struct fixture *fixture = *state;
    struct random random = {0};
    for (int round = 0; round < 500; round++) {
        uint64_t ancestors[MAX_NODES] = {0};
        while (fixture->count < MAX_NODES) {
            uint64_t begin = random_below(&random, SIZE);
            uint64_t end = begin + 1 + random_below(&random, SIZE - begin);
            enum access access = random_one_in(&random, 3) ? ACCESS_OUT : ACCESS_IN;
            check_ancestors(fixture, add(fixture, access, begin, end), ancestors);
            size_t index = random_below(&random, fixture->count);
            if (!fixture->has_left[index] && fixture->nodes[index].parents_left == 0) {
                leave(fixture, &fixture->nodes[index]);
            }
        }
        empty(fixture);
    }
}

static void damage_lasts_until_it_is_overwritten(void **state)
{
    struct fixture *fixture = *state;
    struct cause *cause = cause_create("it failed");
    size_t index = 0;
    damage_record(add(fixture, ACCESS_IN, 0, SIZE), cause);
    damage_record(add(fixture, ACCESS_OUT, 20, 40), cause);
    assert_null(damage_find(add(fixture, ACCESS_IN, 0, 20), &index));
    assert_null(damage_find(add(fixture, ACCESS_OUT, 20, 40), &index));
    assert_ptr_equal(damage_find(add(fixture, ACCESS_INOUT, 39, 50), &index), cause);

    damage_record(add(fixture, ACCESS_OUT, 21, 50), NULL);
    assert_null(damage_find(add(fixture, ACCESS_IN, 21, SIZE), &index));
    assert_ptr_equal(damage_find(add(fixture, ACCESS_IN, 0, SIZE), &index), cause);
    damage_record(add(fixture, ACCESS_OUT, 20, 21), NULL);
    assert_null(fixture->resource.damage.first->next);
    assert_int_equal(cause->references, 1);
    cause_release(cause);
}

#define graph_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        graph_test(only_ranges_that_overlap_give_edges),
        graph_test(a_write_follows_the_readers_or_else_the_writer),
        graph_test(without_const_readers_form_a_chain),
        graph_test(a_node_that_has_left_is_no_parent),
        graph_test(random_graphs_are_exact_and_leave_one_range),
        graph_test(damage_lasts_until_it_is_overwritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
