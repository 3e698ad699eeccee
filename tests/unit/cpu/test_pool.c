// Items here wait for one another, so a pool that lacks the promised concurrency hangs.
#include "daemon/device/cpu/pool.h"
#include "tests/unit/unit.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#define PROCESSORS 4
#define MAX_JOBS 12
#define MAX_ITEMS 5000
#define SLOW_NS 1e9

struct probe {
    struct job job;
    void (*visit)(struct probe *probe, uint64_t item);
    bool fails;
    int repeats;
    atomic_uint visits[MAX_ITEMS];
    atomic_uint visited;
    atomic_uint workers; // a bit for each
    atomic_uint inside;
    atomic_bool is_released;
    sem_t finished;
};

static struct pool *pool;
static struct probe probes[MAX_JOBS];

static bool probe_run(struct job *job, unsigned worker, uint64_t begin, uint64_t end)
{
    struct probe *probe = CONTAINER_OF(job, struct probe, job);
    probe->workers |= 1U << worker;
    probe->inside++;
    for (uint64_t item = begin; item < end; item++) {
        probe->visits[item]++;
        probe->visited++;
        if (probe->visit) {
            probe->visit(probe, item);
        }
    }
    probe->inside--;
    return !probe->fails;
}

static void probe_finish(struct job *job)
{
    struct probe *probe = CONTAINER_OF(job, struct probe, job);
    if (probe->repeats-- > 0) {
        pool_submit(pool, job);
    } else {
        sem_post(&probe->finished);
    }
}

static void probe_submit(struct probe *probe, uint64_t item_count, double item_ns)
{
    probe->job.item_count = item_count;
    probe->job.item_ns = item_ns;
    probe->job.run = probe_run;
    probe->job.finish = probe_finish;
    sem_init(&probe->finished, 0, 0);
    pool_submit(pool, &probe->job);
}

static void probe_join(struct probe *probe)
{
    sem_wait(&probe->finished);
    for (uint64_t item = 0; item < probe->job.item_count; item++) {
        assert_int_equal(probe->visits[item], 1);
    }
}

#define WAIT_UNTIL(condition) \
    while (!(condition)) {    \
        usleep(100);          \
    }

static void hold(struct probe *probe, uint64_t item)
{
    (void)item;
    WAIT_UNTIL(probe->is_released)
}

static void dawdle(struct probe *probe, uint64_t item)
{
    (void)item;
    if (!probe->is_released) {
        usleep(20000);
    }
}

static void hold_the_first_until_last(struct probe *probe, uint64_t item)
{
    WAIT_UNTIL(item > 0 || probe->visited == probe->job.item_count)
}

static int open_pool(void **state)
{
    (void)state;
    struct error error;
    memset(probes, 0, sizeof(probes));
    pool = pool_create(PROCESSORS, MAX_JOBS, &error);
    return !pool;
}

static int close_pool(void **state)
{
    (void)state;
    pool_destroy(pool);
    return 0;
}

static void every_item_runs_once(void **state)
{
    (void)state;
    for (unsigned i = 0; i < MAX_JOBS; i++) {
        probes[i].job.priority = i % PRIORITY_COUNT;
        probe_submit(&probes[i], 1 + i * i * 41, i % 2 ? 1 : SLOW_NS);
    }
    for (unsigned i = 0; i < MAX_JOBS; i++) {
        probe_join(&probes[i]);
    }
}

static void a_chain_of_tiny_jobs_wakes_nobody(void **state)
{
    (void)state;
    probes->repeats = 999;
    probe_submit(probes, 1, 100);
    sem_wait(&probes->finished);
    assert_int_equal(probes->visited, 1000);
    assert_int_equal(probes->workers, 1);
}

static void a_cheap_job_gets_one_worker_and_a_costly_one_the_rest(void **state)
{
    (void)state;
    probes[0].visit = probes[1].visit = hold;
    probe_submit(&probes[0], 100, 10);
    probe_submit(&probes[1], 100, SLOW_NS);
    WAIT_UNTIL(probes[0].inside + probes[1].inside == PROCESSORS)
    assert_int_equal(probes[0].inside, 1);
    probes[0].is_released = probes[1].is_released = true;
    probe_join(&probes[0]);
    probe_join(&probes[1]);
}

static void the_share_of_a_stuck_worker_is_stolen(void **state)
{
    (void)state;
    probes->visit = hold_the_first_until_last;
    probe_submit(probes, 16, 1e30);
    probe_join(probes);
}

static void a_job_that_proves_costly_gets_help(void **state)
{
    (void)state;
    probes->visit = dawdle;
    probe_submit(probes, 100, 1);
    WAIT_UNTIL(probes->inside == PROCESSORS)
    probes->is_released = true;
    probe_join(probes);
}

static void long_jobs_hold_nothing_up(void **state)
{
    (void)state;
    struct probe *last = &probes[MAX_JOBS - 1];
    for (struct probe *probe = probes; probe < last; probe++) {
        probe->visit = hold;
        probe_submit(probe, 100, SLOW_NS);
        WAIT_UNTIL(probe->inside > 0)
    }
    probe_submit(last, 10, 1);
    probe_join(last);
    for (struct probe *probe = probes; probe < last; probe++) {
        probe->is_released = true;
        probe_join(probe);
    }
}

static void a_higher_priority_takes_the_spare_workers(void **state)
{
    (void)state;
    struct probe *low = &probes[0];
    struct probe *high = &probes[1];
    low->visit = dawdle;
    high->visit = hold;
    high->job.priority = PRIORITY_HIGH;
    probe_submit(low, MAX_ITEMS, SLOW_NS);
    WAIT_UNTIL(low->inside == PROCESSORS)
    probe_submit(high, 100, SLOW_NS);
    WAIT_UNTIL(high->inside >= PROCESSORS - 1)
    assert_true(low->visited < MAX_ITEMS);
    low->is_released = high->is_released = true;
    probe_join(low);
    probe_join(high);
}

static void a_failure_drops_the_rest(void **state)
{
    (void)state;
    probes->fails = true;
    probe_submit(probes, MAX_ITEMS, SLOW_NS);
    sem_wait(&probes->finished);
    assert_in_range(probes->visited, 1, PROCESSORS);
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, open_pool, close_pool)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(every_item_runs_once),
        POOL_TEST(a_chain_of_tiny_jobs_wakes_nobody),
        POOL_TEST(a_cheap_job_gets_one_worker_and_a_costly_one_the_rest),
        POOL_TEST(the_share_of_a_stuck_worker_is_stolen),
        POOL_TEST(a_job_that_proves_costly_gets_help),
        POOL_TEST(long_jobs_hold_nothing_up),
        POOL_TEST(a_higher_priority_takes_the_spare_workers),
        POOL_TEST(a_failure_drops_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
