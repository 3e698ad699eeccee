// GrCUDA's signatures: what parses, and what a signature adds to a compiled kernel.
#include "protocol/signature.h"
#include "tests/unit/unit.h"

#include "base/buffer.h"

#define POINTER(type, ...)                                                                       \
    {                                                                                            \
        .kind = PARAMETER_POINTER, .size = 8, .dtype = DTYPE_##type, .alignment = 1, __VA_ARGS__ \
    }

static const struct parameter saxpy[] = {
    POINTER(FLOAT32, .lanes = 1, .is_const = true, .access = ACCESS_IN),
    POINTER(FLOAT32, .lanes = 4, .access = ACCESS_INOUT),
    {.kind = PARAMETER_SCALAR, .size = 4, .dtype = DTYPE_FLOAT32, .lanes = 1},
};

static struct error error;

static bool apply(const char *text, struct parameter *parameters, size_t count)
{
    struct signature signature;
    if (!signature_parse(&signature, text, &error)) {
        fail_msg("%s", error.message);
    }
    bool agrees = signature_apply(&signature, parameters, count, &error);
    signature_fini(&signature);
    return agrees;
}

static void test_what_parses(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"saxpy", "saxpy=saxpy"},
        {" ns::add<float, 2> ", "ns::add<float, 2>=ns::add<float, 2>"},
        {"cxx ns::add<int> as plus", "plus=ns::add<int>"},
        {"cxx()", "cxx=cxx"},
        {"as (void): void", "as=as"},
        {"k(const pointer, pointer, float, sint32)", "k=k const void* void* float int"},
        {"cxx a::k as b(x: in pointer float, y: out pointer sll64, n: ull64): void",
         "b=a::k const float* long long* unsigned long long"},
        {"k(in: inout pointer void, float: char, b: bool, c: char16, d: float16)",
         "k=k void* char bool unsigned short half"},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        struct signature signature;
        assert_true(signature_parse(&signature, cases[row][0], &error));
        assert_int_equal(signature.has_parameters, strchr(cases[row][0], '(') != NULL);
        struct buffer text = {0};
        buffer_format(&text, "%s=%s", signature.name, signature.symbol);
        for (size_t index = 0; index < signature.parameter_count; index++) {
            buffer_format(&text, " %s", parameter_describe(&signature.parameters[index]).text);
        }
        assert_string_equal(buffer_string(&text), cases[row][1]);
        buffer_fini(&text);
        signature_fini(&signature);
    }
}

static void test_what_does_not_parse(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" ", "the kernel's name"},
        {"(float)", "the kernel's name"},
        {"k as a b", "one word"},
        {"k(", "k: parameter 1"},
        {"k(float,)", "parameter 2"},
        {"k(float, x: flaot)", "parameter 2: expected \"pointer\" or a type"},
        {"k(x: in pointer flaot)", "at \"flaot)\""},
        {"k(x: out float)", "expected \"pointer\""},
        {"k(float float)", "parameter 1: expected \",\""},
        {"k(void, float)", "parameter 1"},
        {"k(): sint32", "void"},
        {"k() more", "nothing more"},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        struct signature signature;
        assert_false(signature_parse(&signature, cases[row][0], &error));
        assert_int_equal(error.code, ERROR_BAD_REQUEST);
        assert_contains(error.message, cases[row][1]);
    }
}

static void test_mismatches_change_nothing(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"k(pointer)", "has 1 parameter, but the kernel has 3"},
        {"k(x: pointer, y: in pointer, a: sint32)", "parameter 3 (a) is int in the signature"},
        {"k(pointer double, pointer, float)", "but const float* in the kernel"},
        {"k(pointer, uint64, float)", "parameter 2"},
        {"k(pointer, pointer, struct)", "parameter 3 is a struct"},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        struct parameter parameters[COUNT_OF(saxpy)];
        memcpy(parameters, saxpy, sizeof(saxpy));
        assert_false(apply(cases[row][0], parameters, COUNT_OF(saxpy)));
        assert_contains(error.message, cases[row][1]);
        assert_string_equal(parameters[0].name, "");
        assert_int_equal(parameters[1].access, ACCESS_INOUT);
    }
}

static void test_access_follows_the_signature(void **state)
{
    (void)state;
    struct parameter parameters[COUNT_OF(saxpy)];
    memcpy(parameters, saxpy, sizeof(saxpy));
    assert_true(apply("k(pointer, y: in pointer float, float)", parameters, COUNT_OF(saxpy)));
    assert_int_equal(parameters[0].access, ACCESS_IN);
    assert_int_equal(parameters[1].access, ACCESS_IN);
    assert_string_equal(parameters[1].name, "y");
    assert_string_equal(parameter_describe(&parameters[1]).text, "float4*");

    assert_true(apply("k(pointer, out pointer, float)", parameters, COUNT_OF(saxpy)));
    assert_int_equal(parameters[1].access, ACCESS_INOUT);
}

static void test_a_binary_learns_its_types(void **state)
{
    (void)state;
    struct parameter parameters[] = {{.size = 8}, {.size = 8}, {.size = 4}, {.size = 24}};
    assert_false(apply("k(pointer, pointer, double, struct)", parameters, 4));
    assert_contains(error.message, "4 bytes in the kernel");

    assert_true(apply("k(in pointer double, pointer, uint32, struct)", parameters, 4));
    assert_string_equal(parameter_describe(&parameters[0]).text, "const double*");
    assert_int_equal(parameters[0].alignment, 8);
    assert_int_equal(parameters[1].access, ACCESS_INOUT);
    assert_string_equal(parameter_describe(&parameters[2]).text, "unsigned int");
    assert_string_equal(parameter_describe(&parameters[3]).text, "a struct of 24 bytes");
}

static void test_float2_may_be_complex(void **state)
{
    (void)state;
    struct parameter value = {
        .kind = PARAMETER_STRUCT, .size = 8, .dtype = DTYPE_FLOAT32, .lanes = 2};
    assert_false(apply("k(double)", &value, 1));
    assert_true(apply("k(complex64)", &value, 1));
    assert_int_equal(value.kind, PARAMETER_SCALAR);
    assert_int_equal(value.dtype, DTYPE_COMPLEX64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_parses),
        cmocka_unit_test(test_what_does_not_parse),
        cmocka_unit_test(test_mismatches_change_nothing),
        cmocka_unit_test(test_access_follows_the_signature),
        cmocka_unit_test(test_a_binary_learns_its_types),
        cmocka_unit_test(test_float2_may_be_complex),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
