// Scenarios of one client's ordinary work.
#include "tests/unit/clients/scenario.h"

#include <math.h>
#include <stdio.h>

static const char source[] =
    "#include \"step.h\"\n"
    "struct Pair { int a; double b; };\n"
    "__device__ int total[2];\n"
    "__global__ void add(int *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += STEP * SCALE; }\n"
    "__global__ void greet(int n) { total[1] = n; printf(\"hello %d\\n\", n); }\n"
    "__global__ void store(long long *whole, double *real, long long a, unsigned long long b,\n"
    "                      double c, float d, bool e, Pair f, const int *g) {\n"
    "    whole[0] = a; whole[1] = b; whole[2] = e; whole[3] = f.a; whole[4] = !g;\n"
    "    whole[5] = gridDim.y * 10 + blockDim.z; real[0] = c; real[1] = d; real[2] = f.b;\n"
    "}\n";

static grd_id load(enum grd_mode mode)
{
    struct grd_module module = {
        .source = source,
        .kernels = GRD_LIST("add", "greet", "store"),
        .options = GRD_LIST("-DSCALE=3"),
        .headers = GRD_LIST("step.h", "#define STEP 1"),
    };
    return grd_module(client, &module, mode);
}

static grd_id launch(grd_id module, const char *kernel, struct grd_value argument,
                     enum grd_mode mode)
{
    struct grd_launch launch = {
        .module = module, .kernel = kernel, .grid = {1}, .block = {1}, GRD_ARGUMENTS(argument)};
    return grd_launch(client, &launch, mode);
}

static void run_program(enum grd_mode mode)
{
    int32_t data[6] = {1, 2, 3, 4, 5, 6};
    int32_t total[2] = {0};
    grd_id ids[10];
    grd_id module = ids[0] = load(mode);
    grd_id x = ids[1] = grd_array(client, GRD_INT32, (uint64_t[]){2, 3}, 2, GRD_COLUMN_MAJOR, mode);
    ids[2] = grd_write(client, x, 0, data, sizeof(data), mode);
    ids[3] = launch(module, "add", grd_range(x, 1, 1), mode);
    ids[4] = grd_fill(client, grd_range(x, 2, 1), grd_int(-7), mode);
    ids[5] = grd_copy(client, grd_range(x, 4, 2), grd_range(x, 1, 2), mode);
    ids[6] = grd_read(client, x, 0, data, sizeof(data), mode);
    ids[7] = grd_free(client, x, mode);
    ids[8] = launch(module, "greet", grd_int(9), mode);
    grd_id symbol = ids[9] = grd_symbol(client, module, "total", GRD_INT32, mode);
    for (int i = 9; i >= 0; i--) {
        SUCCEEDS(mode == GRD_ASYNC ? grd_wait(client, ids[i]) : ids[i]);
    }
    if (mode == GRD_QUIET) {
        SUCCEEDS(grd_sync(client, GRD_WAIT));
    }
    CHECK(memcmp(data, (int32_t[]){1, 5, -7, 4, 5, -7}, sizeof(data)) == 0);
    SUCCEEDS(grd_read(client, symbol, 0, total, sizeof(total), GRD_WAIT));
    CHECK(total[0] == 0 && total[1] == 9);
}

static void run_modes(void)
{
    run_program(GRD_QUIET);
    run_program(GRD_ASYNC);
    run_program(GRD_WAIT);
}

static void run_values(void)
{
    struct {
        int a;
        double b;
    } pair = {-4, 0.1 + 0.2};
    int64_t whole[6];
    double real[3];
    grd_id wholes = grd_vector(client, GRD_INT64, 6, GRD_QUIET);
    grd_id reals = grd_vector(client, GRD_FLOAT64, 3, GRD_QUIET);
    struct grd_launch store = {
        .module = load(GRD_QUIET),
        .kernel = "store",
        .grid = {1, 2},
        .block = {1, 1, 3},
        .device = GRD_ON_DEVICE(0),
        GRD_ARGUMENTS(grd_out(grd_ref(wholes)), grd_inout(grd_ref(reals)), grd_int(INT64_MIN + 1),
                      grd_uint((1ULL << 53) + 1), grd_float(NAN), grd_float(-INFINITY),
                      grd_bool(true), grd_bytes(&pair, sizeof(pair)), grd_null()),
    };
    grd_launch(client, &store, GRD_QUIET);
    grd_read(client, wholes, 0, whole, sizeof(whole), GRD_QUIET);
    grd_read(client, reals, 0, real, sizeof(real), GRD_QUIET);
    SUCCEEDS(grd_sync(client, GRD_WAIT));
    const int64_t expected[] = {INT64_MIN + 1, (1LL << 53) + 1, 1, -4, 1, 23};
    CHECK(memcmp(whole, expected, sizeof(whole)) == 0);
    CHECK(isnan(real[0]) && real[1] == -INFINITY && real[2] == pair.b);

    grd_id complex = grd_vector(client, GRD_COMPLEX128, 1, GRD_QUIET);
    grd_fill(client, grd_ref(complex), grd_complex(1e-300, -0.0), GRD_QUIET);
    SUCCEEDS(grd_read(client, complex, 0, real, 2 * sizeof(*real), GRD_WAIT));
    CHECK(real[0] == 1e-300 && real[1] == 0 && signbit(real[1]));
}

// Reads pile up behind writes, so each side would wait for the other if sending did not read.
static void run_transfers(void)
{
    enum {
        COUNT = 1500001,
        COPIES = 4
    };
    static uint32_t data[COUNT];
    static uint32_t copies[COPIES][COUNT];
    grd_id array = grd_vector(client, GRD_UINT32, COUNT + 3, GRD_QUIET);
    for (uint32_t copy = 0; copy < COPIES; copy++) {
        for (uint32_t i = 0; i < COUNT; i++) {
            data[i] = i * 7 + copy;
        }
        SUCCEEDS(grd_write(client, array, 3, data, sizeof(data), copy ? GRD_QUIET : GRD_WAIT));
        SUCCEEDS(grd_read(client, array, 3, copies[copy], sizeof(data), GRD_QUIET));
    }
    SUCCEEDS(grd_sync(client, GRD_WAIT));
    for (uint32_t i = 0; i < COUNT * COPIES; i++) {
        CHECK(copies[i / COUNT][i % COUNT] == i % COUNT * 7 + i / COUNT);
    }
    SUCCEEDS(grd_write(client, array, 0, data, 0, GRD_WAIT));
    SUCCEEDS(grd_read(client, array, 0, data, 0, GRD_WAIT));

    FAILS(grd_write(client, array, 4, data, sizeof(data), GRD_WAIT), BAD_REQUEST, "pass the end");
    SUCCEEDS(grd_read(client, array, 4, data, sizeof(*data), GRD_WAIT));
    CHECK(data[0] == 7 + COPIES - 1);
}

static void run_flood(void)
{
    enum {
        LAUNCHES = 10000
    };
    int32_t sum = 0;
    grd_id module = load(GRD_QUIET);
    grd_id x = grd_vector(client, GRD_INT32, 1, GRD_QUIET);
    for (int i = 0; i < LAUNCHES; i++) {
        SUCCEEDS(launch(module, "add", grd_ref(x), i % 2 ? GRD_QUIET : GRD_ASYNC));
    }
    SUCCEEDS(grd_read(client, x, 0, &sum, sizeof(sum), GRD_WAIT));
    CHECK(sum == 3 * LAUNCHES);
}

static void run_errors(void)
{
    struct grd_module broken = {.source = "__global__ void k() { oops; }",
                                .kernels = GRD_LIST("k")};
    grd_id failed = grd_module(client, &broken, GRD_WAIT);
    FAILS(failed, COMPILE_FAILED, "");
    CHECK(strstr(grd_last_error(client)->log, "oops"));
    FAILS(launch(failed, "k", grd_null(), GRD_WAIT), BAD_REQUEST, "a call that failed");
    FAILS(grd_sync(client, GRD_WAIT), COMPILE_FAILED, "");

    grd_id quiet = grd_module(client, &broken, GRD_QUIET);
    FAILS(grd_sync(client, GRD_WAIT), COMPILE_FAILED, "");
    CHECK(grd_last_error(client)->request == quiet && strstr(grd_last_error(client)->log, "oops"));

    // A quiet refusal stops later tasks, whether the daemon or the library makes it.
    grd_id x = grd_vector(client, GRD_INT32, 1, GRD_WAIT);
    SUCCEEDS(grd_fill(client, grd_ref(x), grd_float(0.5), GRD_QUIET));
    FAILS(grd_fill(client, grd_ref(x), grd_int(1), GRD_WAIT), DEPENDENCY_FAILED, "");
    FAILS(grd_sync(client, GRD_WAIT), BAD_REQUEST, "0.5");
    FAILS(grd_write(client, x, 0, "abc", 3, GRD_QUIET), BAD_REQUEST, "whole number of int32");
    FAILS(grd_fill(client, grd_ref(x), grd_int(1), GRD_WAIT), DEPENDENCY_FAILED, "3 bytes");
    FAILS(grd_sync(client, GRD_WAIT), BAD_REQUEST, "3 bytes");

    FAILS(grd_wait(client, x), BAD_REQUEST, "GRD_ASYNC");
    FAILS(grd_vector(client, (enum grd_dtype)99, 1, GRD_WAIT), BAD_REQUEST, "grd_dtype");
    FAILS(grd_fill(client, grd_int(1), grd_int(1), GRD_WAIT), BAD_REQUEST, "grd_ref");
    FAILS(grd_fill(client, grd_ref(x), (struct grd_value){0}, GRD_WAIT), BAD_REQUEST, "grd_int");
    FAILS(grd_request(client, "get", "{\"key\"", GRD_WAIT), BAD_REQUEST, "JSON");
    SUCCEEDS(grd_free(client, x, GRD_WAIT));
    FAILS(grd_read(client, x, 0, &(int32_t){0}, 4, GRD_WAIT), NOT_FOUND, "no array");
    SUCCEEDS(grd_sync(client, GRD_WAIT));
}

struct heard {
    grd_id request;
    bool has_ended;
    bool has_progressed;
    bool has_printed;
};

static void on_task(void *context, const struct grd_task_event *event)
{
    struct heard *heard = context;
    if (event->request == heard->request && strcmp(event->state, "done") == 0) {
        CHECK(strcmp(event->name, "greet") == 0 && strcmp(event->tag, "first") == 0);
        CHECK(event->device == 0 && event->stream >= 0 && event->code == GRD_ERROR_NONE);
        CHECK(event->start_us >= 0 && event->end_us >= event->start_us);
        heard->has_ended = true;
    }
}

static void on_progress(void *context, const struct grd_progress_event *event)
{
    CHECK(strcmp(event->tag, "first") == 0 && event->total == 1);
    ((struct heard *)context)->has_progressed = event->done == 1;
}

static void on_output(void *context, grd_id request, const char *text)
{
    struct heard *heard = context;
    heard->has_printed = request == heard->request && strcmp(text, "hello 5\n") == 0;
}

static void run_events(void)
{
    struct heard heard = {0};
    struct grd_callbacks callbacks = {
        .context = &heard, .task = on_task, .progress = on_progress, .output = on_output};
    grd_set_callbacks(client, &callbacks);
    grd_id module = load(GRD_WAIT);
    SUCCEEDS(grd_subscribe(client, GRD_TOPIC_TASK | GRD_TOPIC_PROGRESS, GRD_WAIT));
    SUCCEEDS(grd_set_tag(client, "first"));
    heard.request = launch(module, "greet", grd_int(5), GRD_QUIET);
    while (!heard.has_ended || !heard.has_progressed || !heard.has_printed) {
        CHECK(grd_poll(client, 30000) == 1);
    }
    grd_set_callbacks(client, NULL);
}

static void run_control(void)
{
    SUCCEEDS(grd_status(client, GRD_WAIT));
    CHECK(grd_reply_integer(client, "pid") > 0 && grd_reply_integer(client, "nothing") == -1);
    CHECK(strstr(grd_reply(client), "\"name\":\"libgrd_scenarios\""));
    CHECK(grd_device(client, 0)->max_threads >= 256 && !grd_device(client, 99));
    CHECK(strstr(grd_reply(client), grd_device(client, 0)->name));
    SUCCEEDS(grd_request(client, "get", " {\"key\": \"execution\"} ", GRD_WAIT));
    CHECK(strstr(grd_reply(client), "\"value\":\"async\""));
    CHECK(grd_device_property(client, 0, "warp_size") == 32);
    CHECK(strstr(grd_reply(client), "\"max_grid_x\":"));
    FAILS(grd_device_property(client, 0, "colour"), NOT_FOUND, "colour");
    FAILS(grd_device_property(client, 99, "warp_size"), NOT_FOUND, "99");
    bool is_gpu = strcmp(grd_device(client, 0)->kind, "cuda") == 0;
    CHECK(strlen(grd_device(client, 0)->uuid) == (is_gpu ? 40 : 0));
    SUCCEEDS(grd_cancel_tag(client, "unused", GRD_WAIT));
    CHECK(grd_reply_integer(client, "cancelled") == 0);

    grd_id x = grd_vector(client, GRD_INT8, 1, GRD_WAIT);
    grd_id fill = grd_fill(client, grd_ref(x), grd_int(1), GRD_ASYNC);
    SUCCEEDS(grd_cancel(client, fill, GRD_WAIT));
    bool was_in_time = grd_reply_integer(client, "cancelled") == 1;
    CHECK((grd_wait(client, fill) < 0) == was_in_time);
}

// The test stops the daemon once it has read the line.
static void run_loss(void)
{
    puts("connected");
    fflush(stdout);
    while (grd_status(client, GRD_WAIT) >= 0) {
    }
    FAILS(grd_sync(client, GRD_WAIT), CONNECTION, "connection");
}

const struct scenario basic_scenarios[] = {
    {"modes", run_modes},     {"values", run_values}, {"transfers", run_transfers},
    {"flood", run_flood},     {"errors", run_errors}, {"events", run_events},
    {"control", run_control}, {"loss", run_loss},     {0},
};
