// What end-to-end tests cannot arrange for users: odd names, and very many kernels.
#include "daemon/api/stats.h"
#include "tests/injection/stage.h"
#include "tests/unit/unit.h"

#include <stdio.h>

static struct stage stage;

static void a_name_stays_inside_its_label(void **state)
{
    (void)state;
    stage_init(&stage);
    struct user *user = user_find(stage.api, 7, "a\"} 1\n\\\xff");
    user->tenant.device_time_ns = 1500 * NS_PER_MS;
    struct buffer text = {0};
    assert_true(api_put_metrics(stage.api, (struct peer){.is_local = true, .uid = 7}, "", &text));
    assert_non_null(strstr(buffer_string(&text),
                           "\ngrd_user_device_seconds_total"
                           "{user=\"a\\\"} 1\\\\x0a\\\\\\\\xff\",uid=\"7\"} 1.500000000\n"));
    buffer_fini(&text);
    stage_fini(&stage);
}

static void an_account_called_token_has_not_the_tokens_limits(void **state)
{
    (void)state;
    stage_init(&stage);
    struct error error;
    assert_true(
        settings_set(&stage.settings, "user_limits", "token weight=5, 7 memory=1K", &error));
    assert_int_equal(user_find(stage.api, TOKEN_USER, NULL)->tenant.weight, 5);
    assert_int_equal(user_find(stage.api, 7, "token")->tenant.weight, 1);
    assert_int_equal(user_find(stage.api, 7, NULL)->limits.memory, KIB);
    stage_fini(&stage);
}

static void a_name_that_comes_late_brings_its_limits(void **state)
{
    (void)state;
    stage_init(&stage);
    struct error error;
    assert_true(settings_set(&stage.settings, "user_limits", "ann weight=5", &error));
    assert_int_equal(user_find(stage.api, 7, NULL)->tenant.weight, 1);
    assert_int_equal(user_find(stage.api, 7, "ann")->tenant.weight, 5);
    assert_int_equal(user_find(stage.api, 7, NULL)->tenant.weight, 5);
    stage_fini(&stage);
}

static void a_heavy_kernel_rises_through_a_flood_of_light_ones(void **state)
{
    (void)state;
    stage_init(&stage);
    struct user *user = user_find(stage.api, 7, NULL);
    for (unsigned i = 0; i < 4000; i++) {
        char name[16];
        snprintf(name, sizeof(name), "light%u", i);
        kernel_times_note(user, name, 100);
        if (i >= 1000) {
            kernel_times_note(user, "often", 10);
        }
        assert_in_range(HASH_COUNT(user->kernel_times), 1, 512);
    }
    assert_in_range(kernel_time_find(user, "often")->count, 2990, 3000);
    stage_fini(&stage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_stays_inside_its_label),
        cmocka_unit_test(an_account_called_token_has_not_the_tokens_limits),
        cmocka_unit_test(a_name_that_comes_late_brings_its_limits),
        cmocka_unit_test(a_heavy_kernel_rises_through_a_flood_of_light_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
