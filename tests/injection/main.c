// Runs one program again and again, failing its Nth allocation or its Nth device call, for every N.
//
// The runs are in a child process, so that the parent can name the failure however the child dies.
#include "base/reserve.h"
#include "tests/injection/heap.h"
#include "tests/injection/judge.h"
#include "tests/sim/check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct trial {
    const char *name;
    uint64_t allocation_count; // that fail in a row
    uint64_t call_count;
    bool starves_reserve;
    bool may_cut_off;
};

static const struct trial trials[] = {
    {"one allocation", .allocation_count = 1},
    {"one allocation, and then the reserve", .allocation_count = 1, .starves_reserve = true},
    // More than buffers may take of the reserve, so they fail too.
    {"many allocations", .allocation_count = RESERVE_PIECES * 3 / 4, .may_cut_off = true},
    {"one device call", .call_count = 1},
    {"many device calls", .call_count = UINT32_MAX},
};

struct place {
    const struct trial *trial;
    uint64_t first;
};

static size_t count_descriptors(void)
{
    size_t count = 0;
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        count += fcntl(descriptor, F_GETFD) >= 0;
    }
    return count;
}

// Says whether the program got as far as the failure.
static bool run(const struct trial *trial, uint64_t first, struct findings *findings)
{
    static struct stage stage;
    stage_init(&stage);
    stage.calls = (struct device_calls){0, first, trial->call_count};
    heap_begin((struct heap_failures){first, trial->allocation_count, trial->starves_reserve});
    program_play(&stage, false);
    uint64_t allocation_count = heap_end();
    bool was_reached = first <= (trial->call_count ? stage.calls.count : allocation_count);

    stage.calls.first_failure = 0;
    program_play(&stage, true);
    for (size_t i = 0; i < STAGE_VISITORS; i++) {
        CHECK(!stage.visitors[i].is_cut_off || trial->may_cut_off, "client %zu was cut off", i);
    }
    // Before the stop, which would answer whatever had been forgotten.
    judge(&stage, findings);
    stage_fini(&stage);
    for (size_t i = 0; i < STAGE_VISITORS; i++) {
        CHECK(list_is_empty(&stage.visitors[i].inbox), "client %zu got a further message", i);
    }
    return was_reached;
}

static void run_all(volatile struct place *place)
{
    // It also lets the libraries allocate what they keep.
    struct findings usual = {0};
    CHECK(reserve_fill(), "no memory for the reserve");
    run(&(struct trial){0}, 0, &usual);
    CHECK(!usual.surprises && usual.reads, "without failures, the program goes wrong");

    for (const struct trial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
        struct findings findings = {0};
        place->trial = trial;
        place->first = 0;
        for (bool was_reached = true; was_reached;) {
            size_t used_bytes = heap_used_bytes();
            size_t descriptor_count = count_descriptors();
            was_reached = run(trial, ++place->first, &findings);
            CHECK(heap_used_bytes() == used_bytes, "%td bytes leaked",
                  heap_used_bytes() - used_bytes);
            CHECK(count_descriptors() == descriptor_count, "a descriptor leaked");
        }
        printf("%s: %ju runs, %ju other outcomes, %ju requests unanswered, %ju reads checked\n",
               trial->name, place->first, findings.surprises, findings.unanswered, findings.reads);
        CHECK(findings.surprises && (findings.unanswered || !trial->may_cut_off),
              "the failures have not reached the clients");
    }
}

int main(void)
{
    struct place *place =
        mmap(NULL, sizeof(*place), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(place != MAP_FAILED, "cannot map memory");
    pid_t child = fork();
    if (child == 0) {
        run_all(place);
        return 0;
    }
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child, "cannot run a child process");
    if (status != 0 && place->trial) {
        fprintf(stderr, "that was on failing %s, from number %ju on\n", place->trial->name,
                place->first);
    }
    return status != 0;
}
