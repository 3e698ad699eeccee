// Races the placement policies on a simulated host of eight V100s, and prints their speeds as a
// table for docs/placement.md. It fails if earliest-finish misses a target. Simulated time depends
// on nothing but the code, so the outcome is the same on every machine.
//
// `test_race GRAPH LENGTH` prints one row, of any size, and holds it against no target.
#include "tests/race/graphs.h"
#include "tests/race/run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The least speed that earliest-finish may have, over that of the best classic policy and over that
// of one device. The second allows for a few microseconds either way in a tie.
#define SHARE_OF_BEST 0.95
#define SHARE_OF_ONE_DEVICE 0.995

// So that every graph divides into its blocks.
#define MIN_LENGTH 16

static const char *const policy_names[PLACEMENT_COUNT] = {PLACEMENT_CHOICES};
static const char *const size_names[SIZE_COUNT] = {"large", "medium", "small"};

struct row {
    double one_device_ms;
    double speeds[PLACEMENT_COUNT];
};

static struct row race(const struct graph *graph, uint64_t length)
{
    struct script script = {0};
    graph->write(&script, length);
    double one_device_ns = (double)run_script_ns(&script, PLACEMENT_SINGLE_GPU, 1);
    struct row row = {.one_device_ms = one_device_ns / NS_PER_MS};
    for (enum placement policy = 0; policy < PLACEMENT_COUNT; policy++) {
        row.speeds[policy] =
            one_device_ns / (double)run_script_ns(&script, policy, HOST_DEVICE_COUNT);
    }
    script_fini(&script);
    return row;
}

static void print_head(void)
{
    printf("Simulated, not measured: speed on eight V100s over speed on one.\n\n");
    printf("| Graph          | One device |");
    for (enum placement policy = 0; policy < PLACEMENT_COUNT; policy++) {
        printf(" %s |", policy_names[policy]);
    }
    printf("\n|---|--:|");
    for (enum placement policy = 0; policy < PLACEMENT_COUNT; policy++) {
        printf("--:|");
    }
    printf("\n");
}

static void print_speeds(const struct row *row)
{
    for (enum placement policy = 0; policy < PLACEMENT_COUNT; policy++) {
        printf(" %*.2f |", (int)strlen(policy_names[policy]), row->speeds[policy]);
    }
    printf("\n");
}

static void print_row(const char *name, const struct row *row)
{
    printf("| %-14s | %7.1f ms |", name, row->one_device_ms);
    print_speeds(row);
}

static double best_classic_speed(const struct row *row)
{
    double best = 0;
    for (enum placement policy = 0; policy < PLACEMENT_COUNT; policy++) {
        best = policy == PLACEMENT_EARLIEST_FINISH ? best : fmax(best, row->speeds[policy]);
    }
    return best;
}

static bool reaches(const struct row *row, double target, const char *name)
{
    double speed = row->speeds[PLACEMENT_EARLIEST_FINISH];
    if (speed < target) {
        fprintf(stderr, "%s: earliest-finish reaches %.3f, and should reach %.3f\n", name, speed,
                target);
    }
    return speed >= target;
}

// Races the traps, or the others. The traps are only held against one device.
static bool race_group(bool is_trap, struct row *mean)
{
    bool has_passed = true;
    struct row logarithms = {0};
    unsigned count = 0;
    for (const struct graph *graph = graphs; graph->name; graph++) {
        for (enum size size = 0; size < SIZE_COUNT && graph->is_trap == is_trap; size++) {
            char name[32];
            snprintf(name, sizeof(name), "%s %s", graph->name, size_names[size]);
            struct row row = race(graph, graph->lengths[size]);
            print_row(name, &row);
            double rival = is_trap ? 0 : SHARE_OF_BEST * best_classic_speed(&row);
            has_passed &= reaches(&row, fmax(rival, SHARE_OF_ONE_DEVICE), name);
            for (enum placement policy = 0; policy < PLACEMENT_COUNT; policy++) {
                logarithms.speeds[policy] += log(row.speeds[policy]);
            }
            count++;
        }
    }
    for (enum placement policy = 0; policy < PLACEMENT_COUNT; policy++) {
        mean->speeds[policy] = exp(logarithms.speeds[policy] / count);
    }
    return has_passed;
}

static bool race_one(const char *name, const char *length_text)
{
    const struct graph *graph = graphs;
    while (graph->name && strcmp(graph->name, name) != 0) {
        graph++;
    }
    char *end = NULL;
    uint64_t length = strtoull(length_text, &end, 10);
    if (!graph->name || *end || length < MIN_LENGTH || length % MIN_LENGTH ||
        length > graph->lengths[SIZE_LARGE]) {
        return false;
    }
    struct row row = race(graph, length);
    print_head();
    print_row(name, &row);
    return true;
}

static bool race_all(void)
{
    struct row mean = {0};
    print_head();
    bool has_passed = race_group(false, &mean);
    printf("| Geometric mean |            |");
    print_speeds(&mean);
    has_passed &= reaches(&mean, nextafter(best_classic_speed(&mean), INFINITY), "the mean");
    has_passed &= race_group(true, &mean);
    return has_passed;
}

int main(int count, char **arguments)
{
    if (count == 1) {
        return race_all() ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (count == 3 && race_one(arguments[1], arguments[2])) {
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: test_race [GRAPH LENGTH]\nLENGTH is a multiple of %d, and at most:\n",
            MIN_LENGTH);
    for (const struct graph *graph = graphs; graph->name; graph++) {
        fprintf(stderr, "  %-5s  %ju\n", graph->name, graph->lengths[SIZE_LARGE]);
    }
    return EXIT_FAILURE;
}
