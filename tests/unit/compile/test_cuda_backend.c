// The real NVRTC and nvJitLink, which need no GPU.
#include "daemon/compile/backend.h"
#include "daemon/compile/cuda/cubin.h"
#include "tests/unit/compile/folder.h"

#define EXIT_SKIPPED 77
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PTX_START ".version 8.0\n.target sm_80\n.address_size 64\n"

static struct image *image;
static struct buffer compiler_log;
static struct buffer text;
static struct error error;

// NVIDIA's compilers keep memory until the process ends.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libnvrtc\nleak:libnvJitLink\n";
}

static bool build(void **state, struct recipe recipe, const char *const *kernels)
{
    recipe.architecture = recipe.architecture ? recipe.architecture : "sm_90";
    recipe.code_size = recipe.kind == RECIPE_CUBIN ? recipe.code_size : strlen(recipe.code);
    for (recipe.kernels = kernels; kernels[recipe.kernel_count];) {
        recipe.kernel_count++;
    }
    image_release(image);
    image = image_create();
    compiler_log.size = 0;
    struct backend_job job = {.recipe = &recipe, .cuda_home = CUDA_HOME, .scratch_dir = *state};
    return recipe_check(&recipe, &error) && backend_build_cuda(&job, image, &compiler_log, &error);
}

static void must_build(void **state, struct recipe recipe, const char *const *kernels)
{
    if (!build(state, recipe, kernels)) {
        fail_msg("%s\n%s", error.message, buffer_string(&compiler_log));
    }
}

static const char *parameters_of(size_t kernel)
{
    text.size = 0;
    for (size_t index = 0; index < image->kernels[kernel].parameter_count; index++) {
        buffer_format(&text, "%s;",
                      parameter_describe(&image->kernels[kernel].parameters[index]).text);
    }
    return buffer_string(&text);
}

static void assert_variable(const char *name, uint64_t size, bool is_constant)
{
    for (size_t index = 0; index < image->variable_count; index++) {
        if (strcmp(image->variables[index].name, name) == 0) {
            assert_int_equal(image->variables[index].size, size);
            assert_int_equal(image->variables[index].is_constant, is_constant);
            return;
        }
    }
    fail_msg("no variable %s", name);
}

static void test_parameters_come_from_the_source(void **state)
{
    const char *code =
        "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"
        "struct Box { double side[3]; }; struct Hidden; enum class Mode : short { on };\n"
        "extern \"C\" __global__ void plain(const float *__restrict__, half2 *, nv_bfloat16,\n"
        "    char *, const void *, Hidden *, Box, Mode, uint4, const int (*)[3], bool) {}\n"
        "namespace ns { template <class T, int N> __global__ void add(T *, T) {} }\n"
        "static __global__ void none() {}\n";
    must_build(state, (struct recipe){.code = code},
               LIST("plain", "ns::add<double, 2>", "none", "plain"));
    assert_string_equal(buffer_string(&compiler_log), "");
    assert_string_equal(parameters_of(0), "const float*;half2*;nv_bfloat16;char*;const void*;void*;"
                                          "a struct of 24 bytes;short;uint4;const int*;bool;");
    assert_int_equal(image->kernels[0].parameters[0].access, ACCESS_IN);
    assert_int_equal(image->kernels[0].parameters[1].access, ACCESS_INOUT);
    assert_int_equal(image->kernels[0].parameters[1].alignment, 4);
    assert_string_equal(parameters_of(1), "double*;double;");
    assert_string_equal(parameters_of(2), "");
    assert_string_equal(image->kernels[3].symbol, "plain");
    assert_int_equal(image->variable_count, 0);
    assert_false(image->has_output_buffer);
}

static void test_the_usual_headers_work_in_either_order(void **state)
{
    const char *ours = "#include <cassert>\n#include <cfloat>\n#include <climits>\n"
                       "#include <cmath>\n#include <cstddef>\n#include <cstdint>\n"
                       "#include <cstdio>\n#include <cstdlib>\n#include <cstring>\n";
    const char *theirs = "#include <cuda.h>\n#include <cuda_runtime.h>\n#include <cub/cub.cuh>\n"
                         "#include <cooperative_groups.h>\n#include <curand_kernel.h>\n";
    const char *kernel =
        "__global__ void k(float *x, std::int64_t n) {\n"
        "    using Reduce = cub::BlockReduce<float, 64>;\n"
        "    __shared__ Reduce::TempStorage storage;\n"
        "    constexpr float most = INFINITY;\n"
        "    assert(n < INT_MAX && *x < most && *x < FLT_MAX && n < UINT32_MAX);\n"
        "    cooperative_groups::this_thread_block().sync();\n"
        "    *x = Reduce(storage).Sum(std::sqrt(n) + pow(*x, M_PI) + offsetof(float2, y));\n"
        "}\n";
    for (int order = 0; order < 2; order++) {
        char *code =
            allocate_format("%s%s%s", order ? ours : theirs, order ? theirs : ours, kernel);
        must_build(state, (struct recipe){.code = code}, LIST("k"));
        assert_string_equal(buffer_string(&compiler_log), "");
        assert_int_equal(image->variable_count, 0);
        free(code);
    }
}

static void test_the_mixed_header_serves_old_gpus_and_languages(void **state)
{
    const char *code = "#include <grd/mixed.cuh>\n"
                       "template <class T> __global__ void k(T *x, float share) {\n"
                       "    T y = grd::exp(*x) + grd::falloff(*x) + grd::log(*x) * grd::sin(*x);\n"
                       "    if (grd::is_approximate(share)) *x = grd::if_less(y, 1, 2 * y, 3);\n"
                       "}\n";
    struct recipe recipe = {
        .code = code, .architecture = "sm_75", .options = LIST("--std=c++14"), .option_count = 1};
    must_build(state, recipe, LIST("k<float>", "k<half2>"));
    assert_string_equal(buffer_string(&compiler_log), "");
}

static void test_macros_reach_the_source_and_spare_the_built_in_header(void **state)
{
    const char *const options[] = {"-DT=float", "-DA=1", "-DB", "-UB", "-DNDEBUG", "-D_OURS=2"};
    const char *code = "#include <grd/mixed.cuh>\n"
                       "static_assert(A + _OURS == 3);\n"
                       "template <class B> __global__ void k(T *x, B y) { assert(undeclared); }\n";
    struct recipe recipe = {.code = code, .option_count = COUNT_OF(options), .options = options};
    must_build(state, recipe, LIST("k<T>"));
    assert_string_equal(parameters_of(0), "float*;float;");
}

static void test_every_option_is_one_of_nvrtc(void **state)
{
    const char *const options[] = {"-DN=2",
                                   "--define-macro=F(a)=a",
                                   "-UM",
                                   "--std=c++14",
                                   "--use_fast_math",
                                   "--ftz=true",
                                   "-fmad=false",
                                   "--prec-div=false",
                                   "--prec-sqrt=true",
                                   "--maxrregcount=32",
                                   "-lineinfo",
                                   "--extra-device-vectorization",
                                   "--device-int128",
                                   "--restrict",
                                   "-w"};
    struct recipe recipe = {.code = "__global__ void k(int *x) { printf(\"%d\", F(N)); }",
                            .option_count = COUNT_OF(options),
                            .options = options};
    must_build(state, recipe, LIST("k"));
    assert_string_equal(parameters_of(0), "int*;");
}

static void test_errors_are_in_the_clients_terms(void **state)
{
    const struct recipe_header headers[] = {{"a/b.h", "#include \"c.h\""},
                                            {"a/c.h", "\nint x = ;"}};
    struct recipe recipe = {.code = "#include \"a/b.h\"\n\n__global__ void k() { oops; }",
                            .header_count = COUNT_OF(headers),
                            .headers = headers};
    assert_false(build(state, recipe, LIST("k")));
    assert_int_equal(error.code, ERROR_COMPILE_FAILED);
    assert_contains(error.message, "compile: a/c.h(2): error");
    assert_contains(buffer_string(&compiler_log), "\nmodule.cu(3): error");

    recipe = (struct recipe){.code = "__global__ void k() {} __device__ void helper() {}\n"
                                     "__device__ int value; template <int> __global__ void t() {}"};
    for (const char *const *name = LIST("absent", "helper", "value", "t", "t<int>"); *name;
         name++) {
        assert_false(build(state, recipe, LIST("k", *name)));
        char *expected = allocate_format("kernels: %s is not a __global__", *name);
        assert_contains(error.message, expected);
        free(expected);
    }
}

static void test_only_the_clients_variables_are_listed(void **state)
{
    const char *code =
        "const int N = 4; struct S { static constexpr int size = 2; };\n"
        "__device__ float idle[N]; static __device__ int hidden;\n"
        "namespace ns { __constant__ short table[3]; namespace { __device__ char c; } }\n"
        "__global__ void k(double *x) {\n"
        "    static int calls; __shared__ int tile[N];\n"
        "    tile[calls++] = hidden++ + ns::c++ + S::size; __syncthreads();\n"
        "    printf(\"%f\", sin(*x) + tile[1]);\n"
        "}\n";
    must_build(state, (struct recipe){.code = code}, LIST("k"));
    assert_variable("idle", 16, false);
    assert_variable("hidden", 4, false);
    assert_variable("ns::table", 6, true);
    assert_variable("ns::c", 1, false);
    assert_variable("k(double*)::calls", 4, false);
    assert_int_equal(image->variable_count, 5);
    assert_true(image->has_output_buffer);

    code = "__managed__ int everywhere; __global__ void k() { everywhere++; }";
    assert_false(build(state, (struct recipe){.code = code}, LIST("k")));
    assert_int_equal(error.code, ERROR_UNSUPPORTED);
    assert_contains(error.message, "everywhere is __managed__");
}

static void test_ptx_is_assembled_with_our_printf(void **state)
{
    struct recipe recipe = {.kind = RECIPE_PTX,
                            .code = PTX_START
                            ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);\n"
                            ".global .u32 counter;\n"
                            ".visible .entry _ZN2ns1kEv() {\n"
                            "    .param .b64 a; .param .b64 b; .param .b32 r;\n"
                            "    red.global.add.u32 [counter], 1;\n"
                            "    st.param.b64 [a], 0; st.param.b64 [b], 0;\n"
                            "    call.uni (r), vprintf, (a, b); ret;\n"
                            "}\n"};
    must_build(state, recipe, LIST("ns::k"));
    assert_string_equal(image->kernels[0].symbol, "_ZN2ns1kEv");
    assert_false(image->kernels[0].has_parameters);
    assert_variable("counter", 4, false);
    assert_true(image->has_output_buffer);
    struct elf cubin;
    assert_true(cubin_open(&cubin, image, "sm_90", &error));
    assert_false(cubin_needs_printf(&cubin));

    recipe.code = PTX_START "nonsense";
    assert_false(build(state, recipe, LIST("k")));
    assert_int_equal(error.code, ERROR_COMPILE_FAILED);
    assert_contains(buffer_string(&compiler_log), "line 4");
}

static void test_cubins_are_checked(void **state)
{
    const char *code = "template <class T, unsigned N> __global__ void add(T *) {}\n"
                       "__global__ void twice(int) {} __global__ void twice(float) {}\n";
    must_build(state, (struct recipe){.code = code, .architecture = "sm_86"}, LIST("add<int, 2>"));
    size_t size = image->binary_size;
    char *bytes = allocate_copy(image->binary, size);
    struct recipe recipe = {
        .kind = RECIPE_CUBIN, .architecture = "sm_89", .code = bytes, .code_size = size};

    must_build(state, recipe, LIST("add<int,2>", "_Z5twicef"));
    assert_string_equal(image->kernels[0].symbol, "_Z3addIiLj2EEvPT_");
    assert_false(build(state, recipe, LIST("twice")));
    assert_contains(error.message, "twice is overloaded");
    assert_false(build(state, recipe, LIST("add<int, 3>")));
    assert_contains(error.message, "no kernel add<int, 3>; it has ");

    for (const char *const *device = LIST("sm_80", "sm_90"); *device; device++) {
        struct recipe other = recipe;
        other.architecture = *device;
        assert_false(build(state, other, LIST("_Z5twicef")));
        assert_contains(error.message, "the cubin is for sm_86");
    }
    // Under a sanitizer, this shows that no damage leads a read astray.
    for (size_t index = 0; index < size; index++) {
        bytes[index] = (char)~bytes[index];
        assert_true(build(state, recipe, LIST("add<int, 2>")) || error.code != ERROR_FAILED);
        bytes[index] = (char)~bytes[index];
    }
    for (recipe.code_size = 0; recipe.code_size < size; recipe.code_size += 61) {
        assert_false(build(state, recipe, LIST("add<int, 2>")));
        assert_int_equal(error.code, ERROR_BAD_REQUEST);
    }
    free(bytes);
}

int main(void)
{
    char *version = backend_identify_cuda(CUDA_HOME, &text);
    if (!version) {
        return EXIT_SKIPPED;
    }
    free(version);
    const struct CMUnitTest tests[] = {
        folder_test(test_parameters_come_from_the_source),
        folder_test(test_the_usual_headers_work_in_either_order),
        folder_test(test_the_mixed_header_serves_old_gpus_and_languages),
        folder_test(test_macros_reach_the_source_and_spare_the_built_in_header),
        folder_test(test_every_option_is_one_of_nvrtc),
        folder_test(test_errors_are_in_the_clients_terms),
        folder_test(test_only_the_clients_variables_are_listed),
        folder_test(test_ptx_is_assembled_with_our_printf),
        folder_test(test_cubins_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
