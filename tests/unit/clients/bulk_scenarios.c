// Scenarios of shared buffers, and of the staging buffer that large transfers use unasked.
#include "tests/kernel_clock.h"
#include "tests/unit/clients/scenario.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

// In elements: more than the staging buffer holds, with an odd end; and much less.
#define LARGE 10500001
#define MEDIUM 1300001
#define BYTES(count) ((size_t)(count) * sizeof(uint32_t))

static uint32_t data[LARGE];
static uint32_t copy[LARGE];

static void fill(uint32_t *words, size_t count, uint32_t seed)
{
    for (size_t i = 0; i < count; i++) {
        words[i] = (uint32_t)i * 7 + seed;
    }
}

static bool holds(const uint32_t *words, size_t count, uint32_t seed)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i] != (uint32_t)i * 7 + seed) {
            return false;
        }
    }
    return true;
}

// Counts the shared buffers that this process maps, and gives the start of one.
static int count_mappings(const uint32_t **start)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    int count = 0;
    for (char line[1024]; fgets(line, sizeof(line), maps);) {
        if (strstr(line, "/memfd:")) {
            count++;
            *start = (const uint32_t *)strtoul(line, NULL, 16);
        }
    }
    fclose(maps);
    return count;
}

static int mapping_count(void)
{
    const uint32_t *start;
    return count_mappings(&start);
}

static grd_id settle(grd_client *of, grd_id request, enum grd_mode mode)
{
    return mode == GRD_ASYNC ? grd_wait(of, request)
           : request < 0     ? request
                             : grd_sync(of, GRD_WAIT);
}

// The source is overwritten as soon as each write returns.
static void go_there_and_back(grd_client *of, uint32_t *from, uint32_t *to, size_t count)
{
    grd_id array = grd_vector(of, GRD_UINT32, count + 3, GRD_QUIET);
    for (enum grd_mode mode = GRD_WAIT; mode <= GRD_QUIET; mode++) {
        fill(from, count, mode + 1);
        grd_id write = grd_write(of, array, 3, from, BYTES(count), mode);
        memset(from, 0xff, BYTES(count));
        SUCCEEDS(settle(of, grd_read(of, array, 3, to, BYTES(count), mode), mode));
        SUCCEEDS(settle(of, write, mode));
        CHECK(holds(to, count, mode + 1));
    }
    SUCCEEDS(grd_free(of, array, GRD_WAIT));
}

// Leaves the client with a staging buffer.
static grd_id make_staged_array(void)
{
    grd_id array =
        grd_exportable_array(client, GRD_UINT32, (uint64_t[]){LARGE}, 1, GRD_ROW_MAJOR, GRD_QUIET);
    fill(data, LARGE, 1);
    SUCCEEDS(grd_write(client, array, 0, data, sizeof(data), GRD_WAIT));
    CHECK(mapping_count() == 1);
    return array;
}

static void run_buffers(void)
{
    uint32_t *shared = grd_buffer(client, BYTES(2 * MEDIUM));
    CHECK(shared && shared[0] == 0 && shared[2 * MEDIUM - 1] == 0 && mapping_count() == 1);
    go_there_and_back(client, shared + MEDIUM, shared, MEDIUM);

    // Behind a loan it shows when each kind of write takes its data.
    grd_id x =
        grd_exportable_array(client, GRD_UINT32, (uint64_t[]){2}, 1, GRD_ROW_MAJOR, GRD_WAIT);
    grd_id loan = grd_borrow(client, grd_out(grd_ref(x)), 0, GRD_WAIT);
    shared[0] = 5;
    grd_write(client, x, 0, shared, BYTES(1), GRD_QUIET);
    grd_write_deferred(client, x, 1, shared, BYTES(1), GRD_QUIET);
    SUCCEEDS(grd_status(client, GRD_WAIT));
    shared[0] = 6;
    FAILS(grd_read(client, x, 0, shared + (size_t)2 * MEDIUM - 1, BYTES(2), GRD_WAIT), BAD_REQUEST,
          "pass the end of their shared buffer");
    FAILS(grd_free_buffer(client, shared + 1), BAD_REQUEST, "grd_buffer()");
    int count = mapping_count();
    SUCCEEDS(grd_free_buffer(client, shared));
    CHECK(mapping_count() == count - 1);
    grd_release(client, loan, false, GRD_QUIET);
    SUCCEEDS(grd_read(client, x, 0, copy, BYTES(2), GRD_WAIT));
    CHECK(copy[0] == 5 && copy[1] == 6);

    SUCCEEDS(grd_write_deferred(client, x, 0, &(uint32_t){8}, BYTES(1), GRD_WAIT));
    SUCCEEDS(grd_read(client, x, 0, copy, BYTES(1), GRD_WAIT));
    CHECK(copy[0] == 8);
    FAILS(grd_free_buffer(client, shared), BAD_REQUEST, "freed");
    SUCCEEDS(grd_free_buffer(client, NULL));
    GIVES_NULL(grd_buffer(client, 0), BAD_REQUEST, "size");
    CHECK(!grd_buffer(client, (size_t)1 << 50));
    SUCCEEDS(grd_sync(client, GRD_WAIT));

    grd_client *other = connect_another(0);
    CHECK(grd_buffer(other, 1) && mapping_count() == count);
    grd_close(other);
    CHECK(mapping_count() == count - 1);
}

static void run_staged(void)
{
    go_there_and_back(client, data, copy, MEDIUM / 10);
    CHECK(mapping_count() == 0);
    go_there_and_back(client, data, copy, LARGE);
    go_there_and_back(client, data, copy, MEDIUM);
    const uint32_t *staging = NULL;
    CHECK(count_mappings(&staging) == 1 && staging[1] == staging[0] + 7);

    // Here a quiet write is the first to need the buffer, and does not wait for it.
    grd_client *other = connect_another(0);
    grd_id array = grd_vector(other, GRD_UINT32, LARGE, GRD_QUIET);
    fill(data, LARGE, 9);
    grd_write(other, array, 0, data, sizeof(data), GRD_QUIET);
    SUCCEEDS(grd_read(other, array, 0, copy, sizeof(copy), GRD_WAIT));
    CHECK(holds(copy, LARGE, 9) && mapping_count() == 2);
    grd_close(other);
    CHECK(mapping_count() == 1);
}

static void run_unstaged(void)
{
    go_there_and_back(client, data, copy, LARGE / 2);
    CHECK(mapping_count() == 0);
}

static void run_staging_option(void)
{
    grd_client *other = connect_another(GRD_OPTION_NO_STAGING);
    go_there_and_back(other, data, copy, LARGE / 2);
    CHECK(mapping_count() == 0);
    grd_close(other);
    CHECK(grd_connect(&other, &(struct grd_options){.flags = 0x600}) < 0);
    CHECK(strstr(grd_last_error(other)->message, "0x600 is not a grd_option"));
    grd_close(other);
}

// Reads that are not waited for see none of the writes after them, whichever way they go.
static void run_staged_order(void)
{
    grd_id array = make_staged_array();
    for (enum grd_mode mode = GRD_ASYNC; mode <= GRD_QUIET; mode++) {
        const uint32_t rounds = LARGE / MEDIUM;
        for (uint32_t round = 0; round < rounds; round++) {
            fill(data, MEDIUM, round + mode);
            SUCCEEDS(grd_write(client, array, 0, data, BYTES(MEDIUM), mode));
            SUCCEEDS(
                grd_read(client, array, 0, copy + (size_t)round * MEDIUM, BYTES(MEDIUM), mode));
        }
        SUCCEEDS(grd_sync(client, GRD_WAIT));
        for (uint32_t round = 0; round < rounds; round++) {
            CHECK(holds(copy + (size_t)round * MEDIUM, MEDIUM, round + mode));
        }
        fill(data, LARGE, mode);
        SUCCEEDS(grd_write(client, array, 0, data, sizeof(data), mode));
        SUCCEEDS(grd_read(client, array, 0, copy, sizeof(copy), mode));
        SUCCEEDS(grd_fill(client, grd_ref(array), grd_int(0), mode));
        SUCCEEDS(grd_sync(client, GRD_WAIT));
        CHECK(holds(copy, LARGE, mode));
    }
}

static void run_staged_errors(void)
{
    grd_id array = make_staged_array();
    SUCCEEDS(grd_publish(client, array, "read-only", 0, GRD_WAIT));
    grd_id handle = grd_open(client, "read-only", 0, GRD_WAIT);
    FAILS(grd_write(client, handle, 0, data, sizeof(data), GRD_WAIT), FORBIDDEN, "");
    FAILS(grd_wait(client, grd_write(client, handle, 0, data, sizeof(data), GRD_ASYNC)), FORBIDDEN,
          "");
    SUCCEEDS(grd_sync(client, GRD_WAIT));

    // The pieces are not quiet on the wire, but their refusal must still stop later tasks.
    grd_id write = grd_write(client, handle, 0, data, sizeof(data), GRD_QUIET);
    SUCCEEDS(write);
    FAILS(grd_fill(client, grd_ref(array), grd_int(0), GRD_WAIT), DEPENDENCY_FAILED, "");
    FAILS(grd_sync(client, GRD_WAIT), FORBIDDEN, "");
    CHECK(grd_last_error(client)->request == write);

    struct grd_module code = {.source = "__device__ unsigned few[4];\n__global__ void k() {}",
                              .kernels = GRD_LIST("k")};
    grd_id few =
        grd_symbol(client, grd_module(client, &code, GRD_WAIT), "few", GRD_UINT32, GRD_WAIT);
    GIVES_NULL(grd_describe(client, few), BAD_REQUEST, "symbol");
    grd_id read = grd_read(client, few, 0, copy, BYTES(MEDIUM), GRD_QUIET);
    FAILS(grd_fill(client, grd_ref(array), grd_int(0), GRD_WAIT), DEPENDENCY_FAILED, "");
    FAILS(grd_sync(client, GRD_WAIT), BAD_REQUEST, "1300001");
    CHECK(grd_last_error(client)->request == read);

    // One spoiled element fails a read, whichever piece it is in, and a write heals it.
    grd_id loan = grd_borrow(client, grd_out(grd_range(array, MEDIUM - 1, 1)), 0, GRD_WAIT);
    SUCCEEDS(grd_release(client, loan, true, GRD_WAIT));
    grd_sync(client, GRD_WAIT);
    for (enum grd_mode mode = GRD_WAIT; mode <= GRD_QUIET; mode++) {
        size_t size = BYTES(mode == GRD_WAIT ? LARGE : MEDIUM);
        FAILS(settle(client, grd_read(client, array, 0, copy, size, mode), mode), DEPENDENCY_FAILED,
              "");
        CHECK(mode == GRD_QUIET || grd_sync(client, GRD_WAIT) < 0);
    }
    SUCCEEDS(grd_write(client, array, 0, data, sizeof(data), GRD_QUIET));
    SUCCEEDS(grd_read(client, array, 0, copy, sizeof(copy), GRD_WAIT));
    CHECK(holds(copy, LARGE, 1));
    SUCCEEDS(grd_sync(client, GRD_WAIT));
}

// The loan holds up every piece, so the staging buffer fills and stays full.
static void run_staged_behind_loan(void)
{
    grd_id array = make_staged_array();
    grd_id loan = grd_borrow(client, grd_inout(grd_ref(array)), 0, GRD_WAIT);
    fill(data, LARGE, 2);
    SUCCEEDS(grd_write(client, array, 0, data, sizeof(data), GRD_QUIET));
    grd_id read = grd_read(client, array, 0, copy, BYTES(MEDIUM), GRD_ASYNC);

    grd_id other = grd_vector(client, GRD_UINT32, MEDIUM, GRD_QUIET);
    fill(data, MEDIUM, 3);
    SUCCEEDS(grd_write(client, other, 0, data, BYTES(MEDIUM), GRD_WAIT));
    SUCCEEDS(grd_read(client, other, 0, copy + MEDIUM, BYTES(MEDIUM), GRD_WAIT));
    CHECK(holds(copy + MEDIUM, MEDIUM, 3) && !grd_is_done(client, read));

    grd_release(client, loan, false, GRD_QUIET);
    SUCCEEDS(grd_wait(client, read));
    CHECK(holds(copy, MEDIUM, 2));
    SUCCEEDS(grd_read(client, array, 0, copy, sizeof(copy), GRD_WAIT));
    CHECK(holds(copy, LARGE, 2));
}

// A read that has to wait anyway keeps to the staging buffer, whose pieces each take an id.
static void run_staged_behind_kernel(void)
{
    static const char source[] =
        KERNEL_CLOCK_SOURCE "__global__ void nap(unsigned *x) {\n"
                            "    long long end = now_ns() + 100000000;\n"
                            "    while (now_ns() < end) __nanosleep(200000);\n"
                            "    x[0] = 99;\n"
                            "}\n";
    struct grd_module code = {.source = source, .kernels = GRD_LIST("nap")};
    grd_id array = make_staged_array();
    struct grd_launch nap = {
        .module = grd_module(client, &code, GRD_WAIT),
        .kernel = "nap",
        .grid = {1},
        .block = {1},
        GRD_ARGUMENTS(grd_ref(array)),
    };
    grd_id launch = grd_launch(client, &nap, GRD_QUIET);
    grd_id read = grd_read(client, array, 0, copy, sizeof(copy), GRD_WAIT);
    CHECK(launch >= 0 && read == launch + 1 + (grd_id)(sizeof(copy) >> 21));
    CHECK(copy[0] == 99 && memcmp(copy + 1, data + 1, BYTES(LARGE - 1)) == 0);

    grd_launch(client, &nap, GRD_QUIET);
    fill(data, LARGE, 4);
    SUCCEEDS(grd_write(client, array, 0, data, sizeof(data), GRD_QUIET));
    SUCCEEDS(grd_read(client, array, 0, copy, sizeof(copy), GRD_WAIT));
    CHECK(holds(copy, LARGE, 4));
}

// Fills the array with one number after another, until its publisher has gone.
static void keep_writing(void)
{
    grd_client *writer = connect_another(0);
    grd_id array = grd_open(writer, "moving", 0, GRD_WAIT);
    uint32_t round = 1;
    do {
        SUCCEEDS(grd_fill(writer, grd_ref(array), grd_uint(round++), GRD_WAIT));
        SUCCEEDS(grd_signal(writer, array, GRD_WAIT));
    } while (round < 10000 && grd_open(writer, "moving", 0, GRD_WAIT) >= 0);
    _exit(EXIT_SUCCESS);
}

// No other client's write may come between the parts of a read.
static void run_staged_beside_writer(void)
{
    grd_id array = make_staged_array();
    SUCCEEDS(grd_publish(client, array, "moving", GRD_PUBLISH_WRITABLE, GRD_WAIT));
    pid_t writer = fork();
    if (writer == 0) {
        keep_writing();
    }
    SUCCEEDS(grd_await_version(client, array, 0, 60000, GRD_WAIT));
    for (int i = 0; i < 6; i++) {
        size_t count = i % 2 ? LARGE : LARGE / 2;
        SUCCEEDS(grd_read(client, array, 0, copy, BYTES(count), GRD_WAIT));
        CHECK(copy[0] && memcmp(copy, copy + 1, BYTES(count - 1)) == 0);
    }
    SUCCEEDS(grd_unpublish(client, "moving", GRD_WAIT));
    int status;
    CHECK(waitpid(writer, &status, 0) == writer && status == 0);
}

const struct scenario bulk_scenarios[] = {
    {"buffers", run_buffers},
    {"staged", run_staged},
    {"unstaged", run_unstaged},
    {"staging-option", run_staging_option},
    {"staged-order", run_staged_order},
    {"staged-errors", run_staged_errors},
    {"staged-behind-loan", run_staged_behind_loan},
    {"staged-behind-kernel", run_staged_behind_kernel},
    {"staged-beside-writer", run_staged_beside_writer},
    {0},
};
