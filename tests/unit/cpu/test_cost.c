#include "daemon/device/cpu/cost.h"
#include "tests/unit/unit.h"

static void width_follows_the_work(void **state)
{
    (void)state;
    assert_int_equal(cost_width(0, 16), 1);
    assert_int_equal(cost_width(50e3, 16), 1);
    assert_in_range(cost_width(300e3, 16), 2, 15);
    assert_int_equal(cost_width(1e7, 16), 16);
    assert_int_equal(cost_width(1e30, 16), 16);
}

static void a_grain_is_at_least_one_item_and_within_its_limit(void **state)
{
    (void)state;
    assert_int_equal(cost_grain(1e9, 100), 1);
    assert_int_equal(cost_grain(0, 100), 100);
    assert_int_equal(cost_grain(0, 0), 1);
    assert_in_range(cost_grain(10e3, 100), 2, 99);
}

static void an_unknown_kernel_is_judged_by_its_estimate_or_size(void **state)
{
    (void)state;
    struct cost_history history = {0};
    assert_int_equal(cost_width(cost_predict_ns(&history, 256, 0), 16), 1);
    assert_int_equal(cost_width(cost_predict_ns(&history, 1e6, 0), 16), 16);
    assert_int_equal(cost_predict_ns(&history, 256, 5000000), 5000000);
}

static void history_scales_with_the_launch_and_follows_change(void **state)
{
    (void)state;
    struct cost_history history = {0};
    cost_record(&history, 100, 1000);
    assert_int_equal(cost_predict_ns(&history, 300, 7), 3000);
    for (int i = 0; i < 10; i++) {
        cost_record(&history, 100, 100000);
    }
    assert_in_range(cost_predict_ns(&history, 100, 0), 99000, 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(width_follows_the_work),
        cmocka_unit_test(a_grain_is_at_least_one_item_and_within_its_limit),
        cmocka_unit_test(an_unknown_kernel_is_judged_by_its_estimate_or_size),
        cmocka_unit_test(history_scales_with_the_launch_and_follows_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
