// The device through its table of functions, with a module from the real backend.
#include "base/clock.h"
#include "daemon/compile/backend.h"
#include "daemon/device/cpu/cpu.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SLAB_SIZE (4 * MIB)

static const char source[] = //
    "__device__ int calls = 10;\n"
    "__constant__ const int steps[2] = {1, 2};\n"
    "__global__ void count(int *x) { x[1] = calls += steps[x[0]]; }\n"
    "__global__ void await(int *x) { while (!atomicAdd(x, 0)) { __nanosleep(1000); } }\n"
    "__global__ void sum(int *x) { atomicAdd(x, __syncthreads_count(threadIdx.x % 2)); }\n"
    "__global__ void doubt(int *x) { __syncthreads(); assert(threadIdx.x != 700); }\n";
static const char *const kernels[] = {"count", "await", "sum", "doubt"};
enum {
    COUNT,
    AWAIT,
    SUM,
    DOUBT
};

struct loaded {
    struct program program;
    struct function functions[COUNT_OF(kernels)];
    device_address variables[2];
};

static struct device *device;
static struct image *image;
static struct slab_memory slab;
static struct loaded module;
static sem_t wakeups;
static uint64_t sequences[DEVICE_MAX_STREAMS];
static int *memory;
static void *arguments[] = {&memory};

static void wake(void *context)
{
    sem_post(context);
}

static void submit(struct command *command)
{
    struct list commands;
    list_init(&commands);
    list_append(&commands, &command->link);
    command->mark.sequence = ++sequences[command->mark.stream];
    device->ops->submit(device, &commands);
}

static void collect(int count)
{
    struct list finished;
    list_init(&finished);
    while (count > 0) {
        sem_wait(&wakeups);
        device->ops->collect(device, &finished);
        while (list_shift(&finished)) {
            count--;
        }
    }
}

static void run(struct command command)
{
    uint64_t before_ns = clock_now_ns();
    submit(&command);
    collect(1);
    assert_null(command.failure);
    assert_in_range(command.start_ns, before_ns, command.end_ns);
}

static struct command launch(const struct loaded *loaded, int kernel, uint32_t grid, uint32_t block)
{
    return (struct command){.launch = {&loaded->program,
                                       &loaded->functions[kernel],
                                       kernels[kernel],
                                       {grid, 1, 1},
                                       {block, 1, 1},
                                       0,
                                       arguments}};
}

static struct command fill(device_address to, uint64_t size, unsigned char byte)
{
    return (struct command){.kind = COMMAND_FILL, .fill = {to, size, {byte}, 1}};
}

static void load(struct loaded *loaded)
{
    loaded->program = (struct program){image, NULL, loaded->functions, loaded->variables};
    run((struct command){.kind = COMMAND_LOAD, .program = &loaded->program});
}

static void unload(struct loaded *loaded)
{
    run((struct command){.kind = COMMAND_UNLOAD, .program = &loaded->program});
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static bool build(const char *compiler, struct image *into, struct error *error)
{
    char folder[] = "/tmp/grd-test-XXXXXX";
    struct recipe recipe = {.architecture = ARCHITECTURE_HOST,
                            .code = source,
                            .code_size = strlen(source),
                            .kernel_count = COUNT_OF(kernels),
                            .kernels = kernels};
    struct backend_job job = {.recipe = &recipe,
                              .cuda_home = "",
                              .host_compiler = compiler,
                              .scratch_dir = mkdtemp(folder)};
    struct buffer log = {0};
    bool is_built = backend_build_host(&job, into, &log, error);
    fputs(buffer_string(&log), stderr);
    buffer_fini(&log);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return is_built;
}

static int open_device(void **state)
{
    (void)state;
    struct error error;
    image = image_create();
    assert_true(build("g++", image, &error));
    sem_init(&wakeups, 0, 0);
    device = cpu_device_open(1, (struct device_waker){wake, &wakeups}, &error);
    assert_true(device->ops->slab_create(device, SLAB_SIZE, &slab, &error));
    memory = (int *)slab.address;
    load(&module);
    return 0;
}

static int close_device(void **state)
{
    (void)state;
    unload(&module);
    device->ops->slab_destroy(device, &slab);
    device->ops->close(device);
    image_release(image);
    return 0;
}

static int clear_memory(void **state)
{
    (void)state;
    run(fill(slab.address, SLAB_SIZE, 0));
    return 0;
}

static void a_slab_lives_in_its_descriptor_between_guards(void **state)
{
    (void)state;
    memory[1] = 77;
    int value = 0;
    assert_int_equal(pread(slab.descriptor, &value, sizeof(value), sizeof(value)), sizeof(value));
    assert_int_equal(value, 77);
    assert_true(fcntl(slab.descriptor, F_GETFD) & FD_CLOEXEC);
    // The kernel reports an unreadable source as an error, where a load would crash.
    assert_int_equal(pwrite(slab.descriptor, (char *)memory - 1, 1, 0), -1);
    assert_int_equal(pwrite(slab.descriptor, (char *)memory + SLAB_SIZE, 1, 0), -1);
}

static void transfers_and_fills_touch_exactly_their_range(void **state)
{
    (void)state;
    static unsigned char sent[MIB + 5];
    static unsigned char received[sizeof(sent) + 2];
    for (size_t i = 0; i < sizeof(sent); i++) {
        sent[i] = (unsigned char)(i % 251 + 1);
    }
    device_address far = slab.address + 2 * MIB;
    run((struct command){.kind = COMMAND_UPLOAD,
                         .transfer = {.to = slab.address, .host = sent, .size = sizeof(sent)}});
    run((struct command){.kind = COMMAND_COPY,
                         .transfer = {.from = slab.address, .to = far + 1, .size = sizeof(sent)}});
    run((struct command){.kind = COMMAND_FILL, .fill = {far + 16, 600000, "0123456789abcde", 16}});
    run(fill(far, 0, 9));
    run((struct command){.kind = COMMAND_DOWNLOAD,
                         .transfer = {.from = far, .host = received, .size = sizeof(received)}});

    for (size_t i = 0; i < 600000; i += 16) {
        memcpy(sent + 15 + i, "0123456789abcde", 16);
    }
    assert_memory_equal(received + 1, sent, sizeof(sent));
    assert_int_equal(received[0] | received[sizeof(received) - 1], 0);
}

static void each_load_has_writable_variables_of_its_own(void **state)
{
    (void)state;
    assert_int_equal(image->variable_count, 2);
    size_t steps = strcmp(image->variables[0].name, "steps") != 0;
    assert_true(image->variables[steps].is_constant);
    assert_false(image->variables[1 - steps].is_constant);

    run(launch(&module, COUNT, 1, 1));
    assert_int_equal(memory[1], 11);
    for (int round = 0; round < 2; round++) {
        struct loaded other = {0};
        load(&other);
        run(fill(other.variables[steps], image->variables[steps].size, 0));
        run(launch(&other, COUNT, 1, 1));
        assert_int_equal(memory[1], 10);
        unload(&other);
    }
}

static void streams_run_at_once_on_one_processor(void **state)
{
    (void)state;
    struct command waiter = launch(&module, AWAIT, 3, 40);
    struct command follower = fill(slab.address, sizeof(int), 0);
    struct command setter = fill(slab.address, 1, 1);
    submit(&waiter);
    follower.mark.stream = 1;
    follower.waits = &waiter.mark;
    follower.wait_count = 1;
    submit(&follower);
    setter.mark.stream = 2;
    submit(&setter);
    collect(3);
    assert_true(follower.start_ns >= waiter.end_ns);
    assert_int_equal(memory[0], 0);
}

static void a_fault_ends_only_its_own_command(void **state)
{
    (void)state;
    struct command faulty = launch(&module, DOUBT, 50, 1024);
    struct command next = launch(&module, SUM, 3, 1024);
    submit(&faulty);
    submit(&next);
    collect(2);
    assert_int_equal(faulty.failure->code, ERROR_FAULT);
    assert_contains(faulty.failure->message, "doubt, block (0, 0, 0): thread (700, 0, 0)");
    free(faulty.failure);
    assert_null(device->ops->failure(device));
    assert_int_equal(memory[0], 3 * 1024 * 512);
}

static void a_damaged_image_fails_to_load(void **state)
{
    (void)state;
    struct program program = {.image = &(struct image){.binary = "no", .binary_size = 2}};
    struct command command = {.kind = COMMAND_LOAD, .program = &program};
    submit(&command);
    collect(1);
    assert_contains(command.failure->message, "cannot load");
    free(command.failure);
}

static void a_missing_compiler_is_named(void **state)
{
    (void)state;
    struct image unbuilt = {0};
    struct error error;
    assert_false(build("grd-no-such-compiler", &unbuilt, &error));
    assert_contains(error.message, "grd-no-such-compiler cannot be run");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_slab_lives_in_its_descriptor_between_guards, clear_memory),
        cmocka_unit_test_setup(transfers_and_fills_touch_exactly_their_range, clear_memory),
        cmocka_unit_test_setup(each_load_has_writable_variables_of_its_own, clear_memory),
        cmocka_unit_test_setup(streams_run_at_once_on_one_processor, clear_memory),
        cmocka_unit_test_setup(a_fault_ends_only_its_own_command, clear_memory),
        cmocka_unit_test(a_damaged_image_fails_to_load),
        cmocka_unit_test(a_missing_compiler_is_named),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
