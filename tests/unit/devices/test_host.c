// The host's slabs, beside a stand-in for a GPU whose pinning the test can hold up.
#include "daemon/device/host.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#define BUDGET (4 * MIB)

struct stage {
    struct device gpu;
    sem_t has_entered;
    sem_t may_pin;
    bool refuses;
    _Atomic uint64_t pinned_bytes;
    struct list commands;

    uv_loop_t loop;
    struct policies policies;
    struct sched sched;
    struct device *host;
    unsigned wake_count;
};

static struct stage *stage_of(struct device *gpu)
{
    return CONTAINER_OF(gpu, struct stage, gpu);
}

static bool pin(struct device *gpu, void *host, uint64_t size, struct error *error)
{
    (void)host;
    struct stage *stage = stage_of(gpu);
    sem_post(&stage->has_entered);
    sem_wait(&stage->may_pin);
    stage->pinned_bytes += stage->refuses ? 0 : size;
    return !stage->refuses || FAIL(error, ERROR_OUT_OF_MEMORY, "no");
}

static void submit(struct device *gpu, struct list *commands)
{
    list_each(command, commands, const struct command, link) {
        assert_int_equal(command->kind, COMMAND_UNPIN);
        // It must still be mapped.
        ((volatile char *)command->transfer.host)[command->transfer.size - 1] = 1;
        stage_of(gpu)->pinned_bytes -= command->transfer.size;
    }
    list_splice(&stage_of(gpu)->commands, commands);
}

static void collect(struct device *gpu, struct list *finished)
{
    list_splice(finished, &stage_of(gpu)->commands);
}

static const char *failure(struct device *gpu)
{
    (void)gpu;
    return NULL;
}

static void wake(void *context)
{
    ((struct stage *)context)->wake_count++;
}

static void begin(struct stage *stage, bool pins, unsigned allowed_pins)
{
    static const struct device_ops pinning = {
        .pin = pin, .submit = submit, .collect = collect, .failure = failure};
    static const struct device_ops plain = {.failure = failure};
    *stage = (struct stage){.gpu = {pins ? &pinning : &plain, {.chores_need_idle = true}}};
    sem_init(&stage->has_entered, false, 0);
    sem_init(&stage->may_pin, false, allowed_pins);
    list_init(&stage->commands);
    uv_loop_init(&stage->loop);
    sched_init(&stage->sched, (struct device *[]){&stage->gpu}, 1, &stage->policies, 0);
    stage->host = host_open(&stage->loop, &stage->sched, (struct device_waker){wake, stage});
    sched_add_host(&stage->sched, stage->host, BUDGET);
}

static void run_pool(struct stage *stage)
{
    uv_run(&stage->loop, UV_RUN_DEFAULT);
}

static void run_chores(struct stage *stage)
{
    while (!sched_is_idle(&stage->sched)) {
        sched_run(&stage->sched, NS_PER_S);
    }
    run_pool(stage);
}

static void end(struct stage *stage)
{
    run_pool(stage);
    run_chores(stage);
    assert_int_equal(stage->pinned_bytes, 0);
    assert_true(host_is_empty(stage->host));
    sched_fini(&stage->sched);
    stage->host->ops->close(stage->host);
    assert_int_equal(uv_loop_close(&stage->loop), 0);
}

static struct slab_memory create(struct stage *stage, uint64_t size)
{
    struct slab_memory slab;
    struct error error;
    assert_true(stage->host->ops->slab_create(stage->host, size, &slab, &error));
    return slab;
}

static void destroy(struct stage *stage, const struct slab_memory *slab)
{
    stage->host->ops->slab_destroy(stage->host, slab);
}

static bool is_pinned(struct stage *stage, const struct slab_memory *slab)
{
    return stage->host->ops->slab_is_pinned(stage->host, slab);
}

static void without_a_gpu_a_slab_is_only_mapped(void **state)
{
    (void)state;
    struct stage stage;
    begin(&stage, false, 0);
    struct slab_memory slab = create(&stage, MIB);
    run_pool(&stage);
    assert_false(is_pinned(&stage, &slab));
    assert_true(lseek(slab.descriptor, 0, SEEK_DATA) < 0);
    assert_true(fcntl(slab.descriptor, F_GETFD) & FD_CLOEXEC);
    destroy(&stage, &slab);
    assert_true(sched_is_idle(&stage.sched));
    end(&stage);
}

static void a_slab_is_usable_before_it_is_pinned_and_after_it_is_adopted(void **state)
{
    (void)state;
    struct stage stage;
    struct error error;
    begin(&stage, true, 2);
    struct slab_memory slab = create(&stage, MIB);
    assert_false(is_pinned(&stage, &slab));
    ((char *)slab.address)[MIB - 1] = 7;
    struct slab_memory again = {.size = MIB, .descriptor = dup(slab.descriptor)};
    assert_true(stage.host->ops->slab_adopt(stage.host, &again, &error));
    run_pool(&stage);
    assert_true(is_pinned(&stage, &slab) && is_pinned(&stage, &again));
    assert_memory_equal((char *)again.address + MIB - 2, "\0\7", 2);
    destroy(&stage, &slab);
    destroy(&stage, &again);
    assert_int_equal(stage.wake_count, 2);
    end(&stage);
}

static void a_slab_may_be_destroyed_before_or_while_it_is_pinned(void **state)
{
    (void)state;
    struct stage stage;
    begin(&stage, true, 0);
    struct slab_memory slabs[] = {create(&stage, MIB), create(&stage, MIB), create(&stage, MIB)};
    sem_wait(&stage.has_entered);
    sem_wait(&stage.has_entered);
    for (size_t i = 0; i < COUNT_OF(slabs); i++) {
        destroy(&stage, &slabs[i]);
        sem_post(&stage.may_pin);
    }
    run_pool(&stage);
    assert_int_equal(stage.pinned_bytes, 2 * MIB);
    assert_false(host_is_empty(stage.host));
    end(&stage);
}

static void a_slab_that_cannot_be_pinned_still_serves(void **state)
{
    (void)state;
    struct stage stage;
    begin(&stage, true, 1);
    stage.refuses = true;
    struct slab_memory slab = create(&stage, MIB);
    run_pool(&stage);
    assert_false(is_pinned(&stage, &slab));
    ((char *)slab.address)[0] = 1;
    destroy(&stage, &slab);
    assert_true(sched_is_idle(&stage.sched));
    end(&stage);
}

static void a_pile_of_freed_memory_makes_unpinning_urgent_and_halts_pinning(void **state)
{
    (void)state;
    struct stage stage;
    begin(&stage, true, 3);
    const struct list *urgent = &stage.sched.engines[0].urgent_chores;
    struct slab_memory first = create(&stage, BUDGET / 4);
    struct slab_memory second = create(&stage, BUDGET / 4);
    run_pool(&stage);
    destroy(&stage, &first);
    assert_true(list_is_empty(urgent));
    destroy(&stage, &second);
    assert_false(list_is_empty(urgent));

    struct slab_memory later = create(&stage, MIB);
    run_pool(&stage);
    assert_false(is_pinned(&stage, &later));
    run_chores(&stage);
    assert_true(is_pinned(&stage, &later));
    destroy(&stage, &later);
    end(&stage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_gpu_a_slab_is_only_mapped),
        cmocka_unit_test(a_slab_is_usable_before_it_is_pinned_and_after_it_is_adopted),
        cmocka_unit_test(a_slab_may_be_destroyed_before_or_while_it_is_pinned),
        cmocka_unit_test(a_slab_that_cannot_be_pinned_still_serves),
        cmocka_unit_test(a_pile_of_freed_memory_makes_unpinning_urgent_and_halts_pinning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
