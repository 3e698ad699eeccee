#include "tests/sim/restart.h"

#include "daemon/sched/verdict.h"
#include "tests/sim/check.h"

void rig_restart(struct rig *rig, const struct record *faulty, struct random *random)
{
    const struct halt_report *reports[RIG_MAX_DEVICES];
    rig->sched.is_paused = true;
    for (unsigned i = 0; i < rig->device_count; i++) {
        reports[i] = sim_device_halt(rig->devices[i], random_next(random));
        reports[i] = random_one_in(random, 16) ? NULL : reports[i];
    }
    rig_run(rig);

    list_each(task, &rig->sched.tasks, struct task, in_sched) {
        record_of(task)->had_failed = task->failure;
    }
    struct verdict verdict;
    sched_judge(&rig->sched, reports, &verdict);
    CHECK(!verdict.culprit || record_of(verdict.culprit) == faulty, "task %ju is wrongly blamed",
          verdict.culprit->node.number);
    bool is_listed = false;
    for (size_t i = 0; i < verdict.candidate_count; i++) {
        verdict.candidates[i]->entity->probation_until_ns = rig->now_ns + 5 * NS_PER_MS;
        is_listed |= record_of(verdict.candidates[i]) == faulty;
    }
    CHECK(is_listed || !faulty, "task %ju faulted, and is not suspected", faulty->number);
    free(verdict.candidates);
    list_each(task, &rig->sched.tasks, struct task, in_sched) {
        struct record *record = record_of(task);
        if (task->failure && !record->had_failed) {
            record->verdict = task->failure->code;
            // It is over, though it has been issued only in part.
            task_fail(task, task->failure);
            task_advance(task);
        }
    }
    for (unsigned i = 0; i < rig->device_count; i++) {
        sim_device_restart(rig->devices[i]);
    }
    rig->sched.hung_task = 0;
    rig->sched.is_paused = false;
    sched_poke(&rig->sched);
}
