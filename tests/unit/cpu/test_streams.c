#include "daemon/device/cpu/streams.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define STREAM_COUNT 5
#define COMMAND_COUNT 400

static struct streams streams;
static struct list runnable;

static int start_empty(void **state)
{
    (void)state;
    streams_init(&streams);
    list_init(&runnable);
    return 0;
}

static struct command *next_runnable(void)
{
    return list_pop(&runnable, struct command, link);
}

static void a_stream_runs_one_command_at_a_time(void **state)
{
    (void)state;
    struct command first = {.mark = {3, 1}};
    struct command second = {.mark = {3, 2}};
    struct command elsewhere = {.mark = {4, 1}};
    streams_add(&streams, &first, &runnable);
    streams_add(&streams, &second, &runnable);
    streams_add(&streams, &elsewhere, &runnable);
    assert_ptr_equal(next_runnable(), &first);
    assert_ptr_equal(next_runnable(), &elsewhere);
    assert_null(next_runnable());
    streams_end(&streams, &first, &runnable);
    assert_ptr_equal(next_runnable(), &second);
}

static void a_command_needs_all_its_waits(void **state)
{
    (void)state;
    struct command left = {.mark = {0, 1}};
    struct command right = {.mark = {1, 1}};
    struct mark waits[] = {left.mark, right.mark};
    struct command join = {.mark = {2, 1}, .waits = waits, .wait_count = 2};
    streams_add(&streams, &left, &runnable);
    streams_add(&streams, &right, &runnable);
    streams_add(&streams, &join, &runnable);
    assert_ptr_equal(next_runnable(), &left);
    assert_ptr_equal(next_runnable(), &right);
    streams_end(&streams, &right, &runnable);
    assert_null(next_runnable());
    streams_end(&streams, &left, &runnable);
    assert_ptr_equal(next_runnable(), &join);
}

static void random_programs_end_in_an_allowed_order(void **state)
{
    (void)state;
    static struct command commands[COMMAND_COUNT];
    uint64_t added[STREAM_COUNT] = {0};
    uint64_t ended[STREAM_COUNT] = {0};
    unsigned seed = 1;
    for (int count = 0, left = COMMAND_COUNT; left > 0;) {
        if (count < COMMAND_COUNT && (list_is_empty(&runnable) || rand_r(&seed) % 3)) {
            unsigned stream = (unsigned)rand_r(&seed) % STREAM_COUNT;
            commands[count] = (struct command){.mark = {stream, ++added[stream]}};
            if (count > 0) {
                commands[count].waits = &commands[count - 1 - rand_r(&seed) % count % 8].mark;
                commands[count].wait_count = 1;
            }
            streams_add(&streams, &commands[count++], &runnable);
            continue;
        }
        struct command *command = next_runnable();
        assert_non_null(command);
        assert_int_equal(command->mark.sequence, ++ended[command->mark.stream]);
        assert_true(!command->waits || ended[command->waits->stream] >= command->waits->sequence);
        streams_end(&streams, command, &runnable);
        left--;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_stream_runs_one_command_at_a_time, start_empty),
        cmocka_unit_test_setup(a_command_needs_all_its_waits, start_empty),
        cmocka_unit_test_setup(random_programs_end_in_an_allowed_order, start_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
