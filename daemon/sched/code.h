// Code is a module as loaded on the devices. Clients share it, and it stays loaded for a while
// unused, unless it has state of its own: variables, or a buffer for printf. Loading and
// unloading are chores.
#pragma once

#include "daemon/sched/history.h"
#include "daemon/sched/sched.h"

struct code_waiter {
    struct list link; // taking it off ends the wait
    void (*loaded)(struct code_waiter *waiter);
};

struct code {
    struct sched *sched;
    unsigned references;
    struct list link; // in the shared codes
    unsigned pending_jobs;
    device_set loaded_on;
    struct error *failure; // of a load
    struct list waiters;
    bool has_output_buffer;
    struct resource output; // a token that keeps launches that print apart
    struct program programs[MAX_DEVICES];
    struct history *histories[MAX_DEVICES];
    bool *has_run; // for each kernel: whether a launch of it has ended without a fault
};

// Finds or starts loading the code of these images: one for each device, or NULL to leave it out.
struct code *code_acquire(struct sched *sched, struct image *const *images);
struct code *code_retain(struct code *code);
void code_release(struct code *code);

// Returns false if loading has already ended. Otherwise `loaded` is called once it has.
bool code_wait(struct code *code, struct code_waiter *waiter);

// The image on its first device. All of them look the same from outside.
const struct image *code_image(const struct code *code);
// An array that is one of its variables, once it is loaded.
struct array *code_make_variable(struct code *code, size_t index, struct account *account);

// Unloads what nobody uses.
void codes_drop_unused(struct sched *sched);
