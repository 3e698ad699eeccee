#include "tests/bench/idle.h"

#include "base/allocate.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "tests/bench/client.h"
#include "tests/bench/measure.h"
#include "tests/kernel_clock.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// The daemon polls for a moment after any activity.
#define SETTLE_MS 200
#define WINDOW_MS 2000
#define NAP_MS (SETTLE_MS + WINDOW_MS + 300)

// It sleeps, because on the CPU device a kernel's own work would count as the daemon's.
static const char nap_source[] = KERNEL_CLOCK_SOURCE
    "__global__ void nap(int ms) {\n"
    "    for (long long end = now_ns() + ms * 1000000LL; now_ns() < end;) __nanosleep(1000000);\n"
    "}\n";

static double measure_percent(pid_t process)
{
    usleep(SETTLE_MS * 1000);
    uint64_t start_ns = clock_now_ns();
    uint64_t used_ns = processor_time_ns(process);
    usleep(WINDOW_MS * 1000);
    used_ns = processor_time_ns(process) - used_ns;
    return 100.0 * (double)used_ns / (double)(clock_now_ns() - start_ns);
}

static double resident_mib(pid_t process)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/statm", (int)process);
    struct buffer text = {0};
    if (!buffer_append_file(&text, path)) {
        err(EXIT_FAILURE, "cannot read %s", path);
    }
    double pages = strtod(strchr(buffer_string(&text), ' '), NULL);
    buffer_fini(&text);
    return pages * (double)sysconf(_SC_PAGESIZE) / (double)MIB;
}

// One that has done some work, and keeps its array.
static grd_client *connect_and_work(void)
{
    int32_t values[SMALL_ARRAY_COUNT] = {0};
    grd_client *client = connect_with(NULL);
    grd_id array = grd_vector(client, GRD_INT32, SMALL_ARRAY_COUNT, GRD_QUIET);
    grd_write(client, array, 0, values, sizeof(values), GRD_QUIET);
    require(client, grd_read(client, array, 0, values, sizeof(values), GRD_WAIT) >= 0);
    return client;
}

static double measure_long_kernel(grd_client *client, pid_t process)
{
    struct grd_module module = {.source = nap_source, .kernels = GRD_LIST("nap")};
    struct grd_launch launch = {
        .module = grd_module(client, &module, GRD_WAIT),
        .kernel = "nap",
        .grid = {1},
        .block = {1},
        GRD_ARGUMENTS(grd_int(NAP_MS)),
    };
    require(client, launch.module >= 0);
    grd_id nap = grd_launch(client, &launch, GRD_ASYNC);
    double percent = measure_percent(process);
    require(client, grd_wait(client, nap) >= 0);
    return percent;
}

void idle_run(const char *client_count)
{
    size_t count = max_u64(strtoul(client_count, NULL, 10), 1);
    grd_client **clients = allocate_array(count, sizeof(grd_client *));
    grd_client *first = clients[0] = connect_with(NULL);
    require(first, grd_status(first, GRD_WAIT) >= 0);
    pid_t process = (pid_t)grd_reply_integer(first, "pid");
    double empty_mib = resident_mib(process);
    for (size_t i = 1; i < count; i++) {
        clients[i] = connect_and_work();
    }
    double idle_percent = measure_percent(process);
    double crowded_mib = resident_mib(process);
    double waiting_percent = measure_long_kernel(first, process);
    printf("{\"idle_percent\": %.3f, \"waiting_percent\": %.3f, \"empty_mib\": %.2f, "
           "\"crowded_mib\": %.2f}\n",
           idle_percent, waiting_percent, empty_mib, crowded_mib);
    for (size_t i = 0; i < count; i++) {
        grd_close(clients[i]);
    }
    free(clients);
}
