#include "daemon/sched/verdict.h"

#include "base/allocate.h"

#include <stdlib.h>

static bool may_have_started(const struct halt_report *report, struct mark mark)
{
    return !report || mark.sequence <= report->started[mark.stream];
}

static bool is_suspect(const struct task *task, const struct halt_report *const *reports)
{
    return task->mark.sequence &&
           may_have_started(reports[task->engine->index],
                            (struct mark){task->mark.stream, task->first_sequence});
}

static bool is_candidate(const struct job *job, const struct halt_report *report)
{
    struct mark mark = job->command.mark;
    if (report && report->culprit.sequence) {
        return mark.stream == report->culprit.stream && mark.sequence == report->culprit.sequence;
    }
    return job->command.kind == COMMAND_LAUNCH && may_have_started(report, mark);
}

static void find_culprit(const struct engine *engine, const struct halt_report *report,
                         const char *cause, struct verdict *verdict)
{
    struct task **candidates = allocate_array(engine->job_count, sizeof(struct task *));
    size_t count = 0;
    for (unsigned i = 0; i < engine->stream_count; i++) {
        list_each(job, &engine->streams[i].jobs, const struct job, link) {
            if (is_candidate(job, report)) {
                candidates[count++] = job->task;
            }
        }
    }
    struct task *culprit = count == 1 ? candidates[0] : NULL;
    if (culprit && !culprit->failure) {
        struct error error;
        error_set(&error, ERROR_FAULT, "%.120s: %s", culprit->name, cause);
        culprit->failure = allocate_copy(&error, sizeof(error));
    }
    if (verdict->cause) {
        free(candidates);
    } else {
        *verdict = (struct verdict){cause, engine->index, culprit, count, candidates, 0, 0};
    }
}

static bool writes_input_of(const struct task *writer, const struct task *reader)
{
    for (size_t i = 0; i < writer->node.use_count; i++) {
        const struct use *written = &writer->node.uses[i];
        for (size_t j = 0; written->access & ACCESS_OUT && j < reader->node.use_count; j++) {
            const struct use *read = &reader->node.uses[j];
            if (read->access & ACCESS_IN && read->resource == written->resource &&
                read->begin < written->end && written->begin < read->end) {
                return true;
            }
        }
    }
    return false;
}

// `suspects` are the task itself and the later ones.
static bool can_rerun(struct task *const *suspects, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (writes_input_of(suspects[i], suspects[0])) {
            return false;
        }
    }
    return true;
}

static bool is_listed(const struct verdict *verdict, const struct task *task)
{
    for (size_t i = 0; i < verdict->candidate_count; i++) {
        if (verdict->candidates[i] == task) {
            return true;
        }
    }
    return false;
}

static void interrupt(struct task *task, struct verdict *verdict)
{
    const char *why = !verdict->cause            ? "a kernel had hung"
                      : is_listed(verdict, task) ? "it or a kernel beside it had faulted: "
                                                 : "another kernel had faulted: ";
    struct error error;
    error_set(&error, ERROR_INTERRUPTED,
              "%.120s may have started, and cannot run again, when grd restarted because %s%s",
              task->name, why, verdict->cause ? verdict->cause : "");
    task->failure = allocate_copy(&error, sizeof(error));
    verdict->interrupted_count++;
}

void sched_judge(struct sched *sched, const struct halt_report *const *reports,
                 struct verdict *verdict)
{
    *verdict = (struct verdict){0};
    for (unsigned i = 0; i < sched->engine_count; i++) {
        struct device *device = sched->engines[i].device;
        const char *cause = device->ops->failure(device);
        if (cause) {
            find_culprit(&sched->engines[i], reports[i], cause, verdict);
        }
    }
    struct task **suspects = allocate_array(sched->counts.unfinished, sizeof(struct task *));
    size_t count = 0;
    list_each(task, &sched->tasks, struct task, in_sched) {
        if (is_suspect(task, reports)) {
            suspects[count++] = task;
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct task *task = suspects[i];
        // One that is under suspicion for the second time could go round for ever.
        bool is_persistent = task->is_rerun && is_listed(verdict, task);
        if (task->failure) {
            continue;
        }
        if (is_persistent || !can_rerun(&suspects[i], count - i)) {
            interrupt(task, verdict);
        } else {
            task->is_rerun = true;
            verdict->rerun_count++;
        }
    }
    free(suspects);
}
