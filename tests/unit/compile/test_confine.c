// The real child with the real compilers, NVRTC among them, and confine() by itself.
#include "base/buffer.h"
#include "daemon/compile/backend.h"
#include "daemon/compile/compiler.h"
#include "daemon/compile/confine.h"
#include "daemon/compile/host_process.h"
#include "tests/unit/compile/folder.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECRET "a_secret_of_this_test"
#define KERNEL "\n__global__ void k(int *x) { *x = 1; }\n"

static struct compiler_options options;
static struct error error;
static char *log_text;
static const char *folder;
static const char *architecture;

// Valid for the next few calls.
static const char *in_folder(const char *name)
{
    static char paths[8][256];
    static size_t next;
    char *path = paths[next++ % COUNT_OF(paths)];
    snprintf(path, sizeof(paths[0]), "%s/%s", folder, name);
    return path;
}

static void put(const char *name, const char *text)
{
    assert_true(file_write(in_folder(name), text, strlen(text)));
}

static void begin(void **state)
{
    folder = *state;
    architecture = "sm_90";
    options = (struct compiler_options){.cache_dir = "",
                                        .cuda_home = CUDA_HOME,
                                        .host_compiler = "g++",
                                        .max_children = 1,
                                        .timeout_ms = 100000,
                                        .memory_bytes = 2 * GIB};
}

static void need(bool is_there)
{
    if (!is_there) {
        skip();
    }
}

static bool has_nvrtc(void)
{
    return folder_match(CUDA_HOME, "lib64/libnvrtc-builtins.so.*.*", NULL) > 0;
}

static void note_result(void *context, const struct build_result *result)
{
    *(bool *)context = result->image != NULL;
    error = result->error;
    free(log_text);
    log_text = allocate_string(result->log ? result->log : "");
}

static bool build(enum recipe_kind kind, const char *code)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct compiler *compiler = compiler_create(&loop, &options);
    struct recipe recipe = {.kind = kind,
                            .architecture = architecture,
                            .code = code,
                            .code_size = strlen(code),
                            .kernel_count = 1,
                            .kernels = (const char *[]){"k"}};
    bool is_built = false;
    compiler_build(compiler, &recipe, note_result, &is_built);
    uv_run(&loop, UV_RUN_DEFAULT);
    compiler_destroy(compiler);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    return is_built;
}

static void must_build(enum recipe_kind kind, const char *code)
{
    if (!build(kind, code)) {
        fail_msg("%s\n%s", error.message, log_text);
    }
}

static void assert_unreadable(const char *path)
{
    char *code = allocate_format("#include \"%s\"" KERNEL, path);
    assert_false(build(RECIPE_SOURCE, code));
    free(code);
    assert_int_equal(error.code, ERROR_COMPILE_FAILED);
    assert_contains(error.message, "open source file");
    assert_null(strstr(log_text, SECRET));
}

static void test_large_headers_printf_and_ptx_compile(void **state)
{
    begin(state);
    need(has_nvrtc());
    must_build(RECIPE_SOURCE, "#include <cub/cub.cuh>\n#include <cooperative_groups.h>\n"
                              "#include <cooperative_groups/reduce.h>\n#include <curand_kernel.h>\n"
                              "#include <mma.h>\n#include <stdio.h>\n"
                              "__global__ void k(float *x) {\n"
                              "    using Sort = cub::BlockRadixSort<float, 128, 4>;\n"
                              "    __shared__ Sort::TempStorage storage;\n"
                              "    Sort(storage).Sort(((float (*)[4])x)[threadIdx.x]);\n"
                              "    cooperative_groups::this_thread_block().sync();\n"
                              "    printf(\"%f\", *x);\n}\n");
    must_build(RECIPE_PTX, ".version 8.0\n.target sm_80\n.address_size 64\n"
                           ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);\n"
                           ".visible .entry k() { .param .b64 f; .param .b64 a; .param .b32 r;\n"
                           "st.param.b64 [f], 0; st.param.b64 [a], 0;\n"
                           "call.uni (r), vprintf, (f, a); ret; }\n");
}

static void test_nvrtc_reads_only_headers(void **state)
{
    begin(state);
    need(has_nvrtc() && compiler_can_confine());
    put("secret", SECRET "\n");
    const char *paths[] = {in_folder("secret"), "/etc/passwd", "/proc/self/environ", "/dev/zero"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        assert_unreadable(paths[index]);
    }
}

static void test_a_toolkit_of_links_with_secrets_inside(void **state)
{
    begin(state);
    need(has_nvrtc() && compiler_can_confine());
    put("store/linked.h", "#define LINKED\n");
    put("store/other", SECRET "\n");
    put("cuda/etc/key", SECRET "\n");
    put("cuda/include/grd/plain.h", "#define PLAIN\n");
    put("cuda/include/grd/token", SECRET "\n");
    put("cuda/include/cache/a.image", SECRET "\n");
    assert_int_equal(symlink(CUDA_HOME "/lib64", in_folder("cuda/lib64")), 0);
    assert_int_equal(symlink("../../store/linked.h", in_folder("cuda/include/linked.h")), 0);
    assert_int_equal(symlink("grd/token", in_folder("cuda/include/alias")), 0);
    assert_int_equal(symlink("cuda", in_folder("current")), 0);
    char *home = allocate_string(in_folder("current"));
    char *cache = allocate_string(in_folder("current/include/cache/"));
    char *token = allocate_string(in_folder("current/include/grd/token"));
    options.cuda_home = home;
    options.cache_dir = cache;
    options.private_paths = (const char *[]){"", token, NULL};
    const char *names[] = {"store/other", "cuda/etc/key", "cuda/include/grd/token",
                           "cuda/include/alias", "cuda/include/cache/a.image"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        assert_unreadable(in_folder(names[index]));
    }
    must_build(RECIPE_SOURCE, "#include <linked.h>\n#include <grd/plain.h>" KERNEL);
    free(home);
    free(cache);
    free(token);
}

static void test_a_template_bomb_meets_the_memory_bound(void **state)
{
    begin(state);
    need(has_nvrtc());
    options.memory_bytes = 256 * MIB;
    // Each level doubles the number of classes. Their many members use memory up quickly.
    struct buffer code = {0};
    buffer_append_string(&code, "template <int N, class T> struct B {\n"
                                "B<N - 1, T *> a; B<N - 1, T[1]> b;\n");
    for (int member = 0; member < 200; member++) {
        buffer_format(&code, "T *f%d(T *, T *, T *);\n", member);
    }
    buffer_append_string(&code, "};\ntemplate <class T> struct B<0, T> {};\n"
                                "__device__ B<40, int> bomb;" KERNEL);
    assert_false(build(RECIPE_SOURCE, buffer_string(&code)));
    buffer_fini(&code);
    assert_contains(error.message, "256 MiB of memory (compile_memory)");
    assert_int_equal(error.code, ERROR_LIMIT);
}

static void test_long_ptx_meets_the_memory_bound(void **state)
{
    begin(state);
    // The sanitizer's own bound counts all that is resident, so it cannot be this low.
    need(has_nvrtc() && !HAS_ADDRESS_SANITIZER);
    options.memory_bytes = 32 * MIB;
    struct buffer code = {0};
    buffer_append_string(&code, ".version 8.0\n.target sm_80\n.address_size 64\n"
                                ".visible .entry k(.param .u64 p) {\n"
                                ".reg .u64 a; .reg .f32 f; ld.param.u64 a, [p];\n");
    for (int step = 0; step < 20000; step++) {
        buffer_append_string(&code, "ld.volatile.global.f32 f, [a]; div.rn.f32 f, f, f;\n"
                                    "st.global.f32 [a], f;\n");
    }
    buffer_append_string(&code, "ret; }\n");
    assert_false(build(RECIPE_PTX, buffer_string(&code)));
    buffer_fini(&code);
    assert_contains(error.message, "(compile_memory)");
}

static bool can_open(const char *name, int flags)
{
    int file = open(in_folder(name), flags, S_IRUSR | S_IWUSR);
    return file >= 0 && close(file) == 0;
}

static bool has_limit(int resource, uint64_t value)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur == value;
}

// Gives the number of the first expectation that is not met, or 0.
static int try_confined(void)
{
    struct confinement confinement = {.workspace = in_folder("work"), .timeout_ms = 3000};
    paths_add(&confinement.readable, "%s", in_folder("tools"));
    paths_add(&confinement.hidden, "%s", in_folder("tools/later"));
    if (!confine(&confinement, &error)) {
        return 1;
    }
    const bool expectations[] = {
        can_open("work/new", O_CREAT | O_RDWR | O_TRUNC),
        can_open("tools/header", O_RDONLY),
        !can_open("tools/header", O_WRONLY),
        !can_open("outside", O_RDONLY),
        !can_open("new", O_CREAT | O_WRONLY),
        truncate(in_folder("outside"), 0) < 0,
        symlink("../outside", in_folder("work/link")) < 0,
        link(in_folder("outside"), in_folder("work/link")) < 0,
        socket(AF_INET, SOCK_DGRAM, 0) < 0,
        socket(AF_UNIX, SOCK_STREAM, 0) < 0,
        setsid() < 0,
        has_limit(RLIMIT_CORE, 0),
        has_limit(RLIMIT_CPU, 5),
        has_limit(RLIMIT_FSIZE, COMPILE_MAX_FILE_SIZE),
    };
    for (size_t index = 0; index < COUNT_OF(expectations); index++) {
        if (!expectations[index]) {
            return (int)index + 2;
        }
    }
    return 0;
}

static void test_what_a_confined_process_can_do(void **state)
{
    begin(state);
    need(compiler_can_confine());
    put("work/job", "");
    put("tools/header", "");
    put("outside", SECRET);
    pid_t child = fork();
    if (child == 0) {
        _exit(try_confined());
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 0);
}

// It comes last, since the filter that plays an older kernel stays.
static void test_modules_compile_without_landlock(void **state)
{
    begin(state);
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = COUNT_OF(steps), .filter = steps};
    need(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    assert_false(compiler_can_confine());
    if (has_nvrtc()) {
        must_build(RECIPE_SOURCE, KERNEL);
    }
    architecture = ARCHITECTURE_HOST;
    must_build(RECIPE_SOURCE, KERNEL);
}

static void test_output_in_whole_pages_is_known_to_be_cut(void **state)
{
    struct host_command command = {0};
    struct buffer log = {0};
    host_command_add_all(&command, (const char *[]){"head", "-c", "128K", "/dev/zero", NULL});
    assert_true(host_command_run(&command, *state, &log, &error));
    assert_in_range(log.size, LOG_MAX_SIZE + 1, LOG_MAX_SIZE + 4 * KIB);
    buffer_fini(&log);
}

int main(int argument_count, char **arguments)
{
    if (argument_count > 1 && strcmp(arguments[1], COMPILER_CHILD_ARGUMENT) == 0) {
        return compiler_child_main(argument_count, arguments);
    }
    const struct CMUnitTest tests[] = {
        folder_test(test_what_a_confined_process_can_do),
        folder_test(test_large_headers_printf_and_ptx_compile),
        folder_test(test_nvrtc_reads_only_headers),
        folder_test(test_a_toolkit_of_links_with_secrets_inside),
        folder_test(test_a_template_bomb_meets_the_memory_bound),
        folder_test(test_long_ptx_meets_the_memory_bound),
        folder_test(test_output_in_whole_pages_is_known_to_be_cut),
        folder_test(test_modules_compile_without_landlock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
