// What may reach a compiler.
#include "daemon/compile/recipe.h"
#include "tests/unit/unit.h"

static struct error error;

static bool option_passes(const char *option)
{
    return recipe_check(&(struct recipe){.code = "", .option_count = 1, .options = &option},
                        &error);
}

static bool kernel_passes(const char *name)
{
    return recipe_check(&(struct recipe){.code = "", .kernel_count = 1, .kernels = &name}, &error);
}

static bool header_passes(const char *name)
{
    const struct recipe_header headers[] = {{"util/first.h", ""}, {name, ""}};
    return recipe_check(&(struct recipe){.code = "", .header_count = 2, .headers = headers},
                        &error);
}

// Both lists end with NULL.
static void check_all(bool (*passes)(const char *), const char *field, const char *const *good,
                      const char *const *bad)
{
    for (; *good; good++) {
        if (!passes(*good)) {
            fail_msg("%s", error.message);
        }
    }
    for (; *bad; bad++) {
        if (passes(*bad)) {
            fail_msg("\"%s\" passed", *bad);
        }
        assert_int_equal(error.code, ERROR_BAD_REQUEST);
        assert_contains(error.message, field);
        assert_contains(error.message, *bad);
    }
}

static void test_options(void **state)
{
    (void)state;
    const char *const good[] = {"-DN",
                                "-DN=4",
                                "-DF(a, b)=(a + b)",
                                "--define-macro=T=long long",
                                "-UN",
                                "--std=c++20",
                                "-std=c++14",
                                "--use_fast_math",
                                "--fmad=false",
                                "-maxrregcount=32",
                                "-lineinfo",
                                NULL};
    const char *const bad[] = {"",
                               "-I/etc",
                               "--pre-include=a.h",
                               "@file",
                               "-Xptxas=-v",
                               "--pch",
                               "-arch=sm_80",
                               "-D",
                               "-D N",
                               "-D1",
                               "-DF(",
                               "-DN=1\n#error",
                               "-DN=\\",
                               "-UN=1",
                               "--std=c++98",
                               "--ftz=1",
                               "--maxrregcount=",
                               "-lineinfo=x",
                               "-wrapper",
                               NULL};
    check_all(option_passes, "options[0]", good, bad);
}

static void test_kernel_names(void **state)
{
    (void)state;
    const char *const good[] = {"k",   "::k", "a::b::k2", "add<float, 2>", "k<a<const int *>, -1>",
                                "k<>", NULL};
    const char *const bad[] = {"",        "2k",    "a b",    "a::",   "a:b", "k;",
                               "k<",      "k>",    "k<1>>",  "k<1>x", "a,b", "k<\n>",
                               "k<\"\">", "k</*>", "k<(1)>", "k$",    NULL};
    check_all(kernel_passes, "kernels[0]", good, bad);
}

static void test_header_names(void **state)
{
    (void)state;
    const char *const good[] = {"a.h", "util/second.cuh", "c++/x-y_z", "utility", NULL};
    const char *const bad[] = {
        "",      "/a.h", "../a.h",       "a/../../b.h",      "./a.h", "a//b.h", "a/",
        "a b.h", "util", "util/first.h", "util/first.h/a.h", NULL};
    check_all(header_passes, "headers", good, bad);
}

static void test_binaries_take_no_options(void **state)
{
    (void)state;
    const char *option = "-DN";
    struct recipe recipe = {.kind = RECIPE_PTX, .code = "", .option_count = 1, .options = &option};
    assert_false(recipe_check(&recipe, &error));
    assert_contains(error.message, "options: ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_options),
        cmocka_unit_test(test_kernel_names),
        cmocka_unit_test(test_header_names),
        cmocka_unit_test(test_binaries_take_no_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
