// A script is what one client asks for, in order: arrays, and steps that use them.
#pragma once

#include "base/buffer.h"
#include "daemon/sched/task.h"
#include "tests/race/host.h"

#define STEP_MAX_PARTS 4
#define SCRIPT_MAX_KERNELS 16

// A range of an array.
struct part {
    size_t array;
    uint64_t begin;
    uint64_t end;
    enum access access;
};

struct step {
    enum task_kind kind; // a launch; or a write or a read, through pinned memory
    size_t kernel;
    struct effort effort;
    struct part parts[STEP_MAX_PARTS]; // up to the first that is empty
    bool is_awaited;                   // the client sends no more until all so far has finished
};

struct script {
    struct buffer array_sizes; // of uint64_t
    struct buffer steps;
};

void script_fini(struct script *script);

// Gives all of a new array, for reading and writing.
struct part script_array(struct script *script, uint64_t size);
void script_write(struct script *script, struct part part);
void script_read(struct script *script, struct part part);
// The kernel's memory traffic is taken to be each part once in each direction of its access.
void script_launch(struct script *script, size_t kernel, struct effort effort,
                   const struct part parts[STEP_MAX_PARTS]);
void script_wait(struct script *script);

// One of `count` equal pieces.
struct part part_piece(struct part whole, size_t index, size_t count);
struct part part_in(struct part part);
struct part part_out(struct part part);

static inline size_t script_step_count(const struct script *script)
{
    return script->steps.size / sizeof(struct step);
}

static inline struct step *script_step(const struct script *script, size_t index)
{
    return (struct step *)(void *)script->steps.data + index;
}

static inline size_t script_array_count(const struct script *script)
{
    return script->array_sizes.size / sizeof(uint64_t);
}

static inline uint64_t script_array_size(const struct script *script, size_t index)
{
    return ((const uint64_t *)(void *)script->array_sizes.data)[index];
}
