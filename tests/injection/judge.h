// Holds what the clients heard against the program's serial meaning. No request has two replies,
// and each has one unless its client was cut off. What a read gives is what the requests that
// succeeded have made.
#pragma once

#include "tests/injection/program.h"

// Added up over runs, to show that the failures have reached the clients.
struct findings {
    uint64_t surprises; // outcomes other than those of a run without failures
    uint64_t unanswered;
    uint64_t reads; // whose values were checked
};

// Reads the inboxes, and ends the process if anything is wrong.
void judge(struct stage *stage, struct findings *findings);
