// What becomes of the tasks in flight when the devices halt for a restart. Those that cannot have
// started will simply run afterwards. The others are suspects:
//
// - The launch that is known to have faulted fails with `fault`.
// - Another runs again, alone, if nothing that it reads is written by itself or a later suspect.
// - The rest fail with `interrupted`.
#pragma once

#include "daemon/sched/sched.h"

struct verdict {
    const char *cause;    // the first fault's, or NULL if no device has faulted
    unsigned device;      // of the first candidate, or else one that had it
    struct task *culprit; // if it is known
    // The launches that may be its cause. The caller frees the list.
    size_t candidate_count;
    struct task **candidates;
    size_t rerun_count;
    size_t interrupted_count;
};

// Gives each suspect a failure, or sets its `is_rerun`, and changes nothing else. There is a report
// for each device: NULL if that never gave one, and then all its tasks are suspects. The devices'
// last ends have been collected, and their tasks finished.
void sched_judge(struct sched *sched, const struct halt_report *const *reports,
                 struct verdict *verdict);
