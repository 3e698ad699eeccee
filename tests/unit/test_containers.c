// Range maps, extents and heaps under random use, each against a plain array.
#include "base/extents.h"
#include "base/heap.h"
#include "tests/sim/random.h"
#include "tests/unit/unit.h"

#define SIZE 200
#define STEPS 20000

struct paint {
    struct range range;
    uint64_t color;
};

static size_t live_paints;

static bool paint_equal(const struct range *left, const struct range *right)
{
    return ((const struct paint *)left)->color == ((const struct paint *)right)->color;
}

static void paint_split(struct range *copy, struct range *original)
{
    assert_int_equal(original->end, copy->begin);
    live_paints++;
}

static void paint_fini(struct range *range)
{
    (void)range;
    live_paints--;
}

static const struct range_type paint_type = {sizeof(struct paint), paint_equal, paint_split,
                                             paint_fini};

// The ranges are exactly the model's runs.
static void assert_map_shows(const struct range_map *map, const uint64_t *colors)
{
    const struct range *previous = NULL;
    size_t count = 0;
    range_each(paint, const struct paint, map->first, SIZE) {
        const struct range *range = &paint->range;
        assert_ptr_equal(range->previous, previous);
        assert_int_equal(range->begin, previous ? previous->end : 0);
        assert_true(!previous || !paint_equal(previous, range));
        for (uint64_t at = range->begin; at < range->end; at++) {
            assert_int_equal(paint->color, colors[at]);
        }
        assert_ptr_equal(range_map_find(map, range->begin), range);
        assert_ptr_equal(range_map_find(map, range->end - 1), range);
        previous = range;
        count++;
    }
    assert_true(previous && previous->end == SIZE);
    assert_int_equal(count, live_paints);
}

static void a_range_map_holds_the_runs_of_an_array(void **state)
{
    (void)state;
    struct random random = {0};
    uint64_t colors[SIZE] = {0};
    struct range_map map;
    range_map_init(&map, &paint_type, SIZE);
    live_paints = 1;
    for (int step = 0; step < STEPS; step++) {
        uint64_t begin = random_below(&random, SIZE);
        uint64_t longest = min_u64(SIZE - begin, random_one_in(&random, 20) ? SIZE : 8);
        uint64_t end = begin + 1 + random_below(&random, longest);
        uint64_t color = random_below(&random, 3);
        range_each(paint, struct paint, range_map_cut(&map, begin, end), end) {
            paint->color = color;
        }
        range_map_join(&map, begin, end);
        for (uint64_t at = begin; at < end; at++) {
            colors[at] = color;
        }
        assert_map_shows(&map, colors);
    }
    range_map_fini(&map);
    assert_int_equal(live_paints, 0);
}

static void extents_are_taken_first_fit(void **state)
{
    (void)state;
    static const char free_run[32];
    struct random random = {0};
    char is_taken[SIZE] = {0};
    struct {
        uint64_t offset;
        uint64_t size;
    } pieces[40] = {0};
    struct extents extents;
    extents_init(&extents, SIZE);
    uint64_t used = 0;
    for (int step = 0; step < STEPS; step++) {
        size_t index = random_below(&random, COUNT_OF(pieces));
        uint64_t size = pieces[index].size;
        if (size) {
            extents_give(&extents, pieces[index].offset, size);
            memset(is_taken + pieces[index].offset, false, size);
            pieces[index].size = 0;
            used -= size;
            continue;
        }
        size = 1 + random_below(&random, sizeof(free_run));
        char *fit = memmem(is_taken, SIZE, free_run, size);
        assert_int_equal(extents_take(&extents, size, &pieces[index].offset), fit != NULL);
        if (fit) {
            assert_int_equal(pieces[index].offset, fit - is_taken);
            memset(fit, true, size);
            pieces[index].size = size;
            used += size;
        }
        assert_int_equal(extents.used, used);
    }
    extents_fini(&extents);
}

static void a_heap_gives_the_smallest_key(void **state)
{
    (void)state;
    struct random random = {0};
    struct heap heap = {0};
    struct heap_link links[SIZE] = {0};
    bool is_in[SIZE] = {0};
    assert_null(heap_top(&heap));
    for (int step = 0; step < STEPS; step++) {
        bool takes_top = heap_top(&heap) && random_one_in(&random, 4);
        size_t index = takes_top ? (size_t)(heap_top(&heap) - links) : random_below(&random, SIZE);
        if (is_in[index]) {
            heap_remove(&heap, &links[index]);
        } else {
            heap_insert(&heap, &links[index], random_below(&random, SIZE));
        }
        is_in[index] = !is_in[index];
        uint64_t smallest = UINT64_MAX;
        for (size_t i = 0; i < SIZE; i++) {
            smallest = is_in[i] ? min_u64(smallest, links[i].key) : smallest;
        }
        const struct heap_link *top = heap_top(&heap);
        assert_true(top ? is_in[top - links] && top->key == smallest : smallest == UINT64_MAX);
    }
    heap_fini(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_map_holds_the_runs_of_an_array),
        cmocka_unit_test(extents_are_taken_first_fit),
        cmocka_unit_test(a_heap_gives_the_smallest_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
