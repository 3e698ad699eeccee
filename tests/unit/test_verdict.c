// What a restart makes of the tasks in flight.
#include "daemon/sched/verdict.h"
#include "tests/unit/scene.h"

#include <stdlib.h>

struct trial {
    struct scene scene;
    struct halt_report reports[2];
    struct verdict verdict;
};

static void trial_init(struct trial *trial, unsigned device_count)
{
    *trial = (struct trial){0};
    scene_init(&trial->scene, device_count, NULL);
    scene_time_kernels(&trial->scene);
}

static void trial_fini(struct trial *trial)
{
    free(trial->verdict.candidates);
    scene_fini(&trial->scene);
}

static struct record *issue(struct trial *trial, const char *arguments)
{
    struct record *record =
        scene_launch(&trial->scene, trial->scene.client, KERNEL_SHORT, arguments);
    assert_true(is_issued(record));
    return record;
}

static struct record *start(struct trial *trial, struct record *record)
{
    struct mark mark = record->task->mark;
    trial->reports[record->task->engine->index].started[mark.stream] = mark.sequence;
    return record;
}

static struct record *run(struct trial *trial, const char *arguments)
{
    return start(trial, issue(trial, arguments));
}

// The first device has faulted if `has_faulted`. Otherwise a kernel has hung.
static void judge_with(struct trial *trial, bool has_faulted,
                       const struct halt_report *const *reports)
{
    struct rig *rig = &trial->scene.rig;
    free(trial->verdict.candidates);
    rig->devices[0]->has_faulted = has_faulted;
    sched_judge(&rig->sched, reports, &trial->verdict);
    rig->devices[0]->has_faulted = false;
    list_each(task, &rig->sched.tasks, struct task, in_sched) {
        record_of(task)->verdict = task->failure ? task->failure->code : ERROR_NONE;
    }
}

static void judge(struct trial *trial, bool has_faulted)
{
    judge_with(trial, has_faulted,
               (const struct halt_report *[]){&trial->reports[0], &trial->reports[1]});
}

static void assert_runs_again(const struct record *record)
{
    assert_null(record->task->failure);
    assert_true(record->task->is_rerun);
}

static void assert_untouched(const struct record *record)
{
    assert_null(record->task->failure);
    assert_false(record->task->is_rerun);
}

static void assert_fails(const struct record *record, enum error_code code, const char *words)
{
    assert_int_equal(record->verdict, code);
    assert_contains(record->task->failure->message, words);
}

static void the_only_launch_that_may_have_started_is_the_culprit(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 1);
    struct record *culprit = run(&trial, "=a");
    struct record *fill =
        start(&trial, scene_transfer(&trial.scene, TASK_FILL, scene_array(&trial.scene, 'b')));
    struct record *behind = issue(&trial, "a");
    struct record *beside = issue(&trial, "c");
    judge(&trial, true);
    assert_ptr_equal(trial.verdict.culprit, culprit->task);
    assert_fails(culprit, ERROR_FAULT, "task: a simulated fault");
    assert_runs_again(fill);
    assert_untouched(behind);
    assert_untouched(beside);
    assert_int_equal(trial.verdict.rerun_count, 1);
    assert_int_equal(trial.verdict.interrupted_count, 0);
    trial_fini(&trial);
}

static void a_device_may_name_the_culprit_among_several(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 1);
    struct record *bystander = run(&trial, "a");
    struct record *culprit = run(&trial, "b");
    trial.reports[0].culprit = culprit->task->mark;
    judge(&trial, true);
    assert_int_equal(trial.verdict.candidate_count, 1);
    assert_fails(culprit, ERROR_FAULT, "a simulated fault");
    assert_fails(bystander, ERROR_INTERRUPTED, "another kernel had faulted");
    trial_fini(&trial);
}

static void otherwise_nobody_is_blamed(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 1);
    struct record *updates = run(&trial, "a");
    struct record *overwrites = run(&trial, "~b=c");
    judge(&trial, true);
    assert_null(trial.verdict.culprit);
    assert_int_equal(trial.verdict.candidate_count, 2);
    assert_fails(updates, ERROR_INTERRUPTED, "it or a kernel beside it had faulted");
    assert_runs_again(overwrites);
    trial_fini(&trial);
}

static void only_a_later_suspect_that_writes_an_input_prevents_a_rerun(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 1);
    struct record *producer = run(&trial, "=a");
    struct record *consumer = run(&trial, "~a=b");
    struct record *overtaken = run(&trial, "~c=d");
    struct record *overtaker = run(&trial, "=c");
    struct record *spared = run(&trial, "~e=f");
    struct record *unstarted = issue(&trial, "=e");
    judge(&trial, false);
    assert_null(trial.verdict.cause);
    assert_runs_again(producer);
    assert_runs_again(consumer);
    assert_fails(overtaken, ERROR_INTERRUPTED, "a kernel had hung");
    assert_runs_again(overtaker);
    assert_runs_again(spared);
    assert_untouched(unstarted);
    trial_fini(&trial);
}

static struct record *run_on_ranges(struct trial *trial, char name, uint64_t read_end,
                                    uint64_t write_begin)
{
    struct record *record = record_create_launch(trial->scene.client, KERNEL_SHORT);
    struct sim_array *array = scene_array(&trial->scene, name);
    record_use(record, array, 0, read_end, ACCESS_IN);
    record_use(record, array, write_begin, array->size, ACCESS_OUT);
    record_use_module(record, trial->scene.module);
    record_submit(record);
    rig_run(&trial->scene.rig);
    return start(trial, record);
}

static void one_byte_of_overlap_decides(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 1);
    struct record *adjacent = run_on_ranges(&trial, 'a', 100, 100);
    struct record *overlapping = run_on_ranges(&trial, 'b', 101, 100);
    judge(&trial, false);
    assert_runs_again(adjacent);
    assert_fails(overlapping, ERROR_INTERRUPTED, "cannot run again");
    trial_fini(&trial);
}

static void a_suspect_that_has_failed_may_still_have_written(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 1);
    struct record *reader = run(&trial, "~a=b");
    struct record *culprit = run(&trial, "=a");
    trial.reports[0].culprit = culprit->task->mark;
    judge(&trial, true);
    assert_fails(reader, ERROR_INTERRUPTED, "another kernel had faulted");
    trial_fini(&trial);
}

static void without_a_report_all_that_is_issued_is_suspect(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 1);
    struct record *first = issue(&trial, "a");
    struct record *second = issue(&trial, "=b");
    trial.scene.rig.sched.is_paused = true;
    struct record *unissued = scene_launch(&trial.scene, trial.scene.client, KERNEL_SHORT, "c");
    trial.scene.rig.sched.is_paused = false;
    judge_with(&trial, true, (const struct halt_report *[]){NULL});
    assert_fails(first, ERROR_INTERRUPTED, "it or a kernel beside it");
    assert_runs_again(second);
    assert_untouched(unissued);
    trial_fini(&trial);
}

static void a_candidate_runs_again_only_once(void **state)
{
    (void)state;
    struct trial trial;
    trial_init(&trial, 2);
    trial.scene.rig.policies.placement = PLACEMENT_ROUND_ROBIN;
    struct record *records[] = {run(&trial, "=a"), run(&trial, "=b"), run(&trial, "=c"),
                                run(&trial, "=d")};
    judge(&trial, true);
    assert_int_equal(trial.verdict.rerun_count, 4);
    judge(&trial, true);
    assert_int_equal(trial.verdict.interrupted_count, 2);
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        if (records[i]->task->engine->index == 0) {
            assert_fails(records[i], ERROR_INTERRUPTED, "it or a kernel beside it");
        } else {
            assert_runs_again(records[i]);
        }
    }
    trial_fini(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_only_launch_that_may_have_started_is_the_culprit),
        cmocka_unit_test(a_device_may_name_the_culprit_among_several),
        cmocka_unit_test(otherwise_nobody_is_blamed),
        cmocka_unit_test(only_a_later_suspect_that_writes_an_input_prevents_a_rerun),
        cmocka_unit_test(one_byte_of_overlap_decides),
        cmocka_unit_test(a_suspect_that_has_failed_may_still_have_written),
        cmocka_unit_test(without_a_report_all_that_is_issued_is_suspect),
        cmocka_unit_test(a_candidate_runs_again_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
