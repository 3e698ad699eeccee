// Faults as clients and administrators hear of them, and what they cost those who cause them.
#pragma once

#include "daemon/api/work.h"
#include "daemon/sched/verdict.h"

struct fault {
    struct list link;
    struct error error;
    unsigned device;
    uint64_t time_ns;
    // The rest only if the kernel is known.
    uint64_t client;
    uid_t user;
    char *kernel;
    char *client_name;
    char *user_name;
};

// A user who has caused restarts of late.
struct offender {
    struct list link;
    uid_t user;
    uint64_t strikes;
    uint64_t last_strike_ns;
    uint64_t paused_until_ns;
};

// A launch has ended in `fault` or `timeout`.
void faults_note_launch(const struct work *work);
// Answers the culprit, and puts those under suspicion on probation.
void faults_note_restart(struct api *api, enum restart_reason reason,
                         const struct verdict *verdict);
// A new connection is no way round its user's pause.
void faults_greet(struct client *client);

// Appends the member `recent_faults`.
void faults_put(const struct client *reader, struct buffer *out);
void faults_clear(struct api *api);
