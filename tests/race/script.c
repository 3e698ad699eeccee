#include "tests/race/script.h"

#include "tests/sim/check.h"

static void append(struct buffer *buffer, const void *item, size_t size)
{
    buffer_append(buffer, item, size);
    CHECK(!buffer->failed, "no memory for a script");
}

void script_fini(struct script *script)
{
    buffer_fini(&script->array_sizes);
    buffer_fini(&script->steps);
}

struct part script_array(struct script *script, uint64_t size)
{
    append(&script->array_sizes, &size, sizeof(size));
    return (struct part){script_array_count(script) - 1, 0, size, ACCESS_INOUT};
}

void script_write(struct script *script, struct part part)
{
    struct step step = {.kind = TASK_WRITE, .parts = {part_out(part)}};
    append(&script->steps, &step, sizeof(step));
}

void script_read(struct script *script, struct part part)
{
    struct step step = {.kind = TASK_READ, .parts = {part_in(part)}};
    append(&script->steps, &step, sizeof(step));
}

void script_launch(struct script *script, size_t kernel, struct effort effort,
                   const struct part parts[STEP_MAX_PARTS])
{
    struct step step = {.kind = TASK_LAUNCH, .kernel = kernel, .effort = effort};
    for (size_t i = 0; i < STEP_MAX_PARTS; i++) {
        step.parts[i] = parts[i];
        step.effort.bytes +=
            (parts[i].end - parts[i].begin) * (parts[i].access == ACCESS_INOUT ? 2 : 1);
    }
    append(&script->steps, &step, sizeof(step));
}

void script_wait(struct script *script)
{
    script_step(script, script_step_count(script) - 1)->is_awaited = true;
}

struct part part_piece(struct part whole, size_t index, size_t count)
{
    uint64_t size = (whole.end - whole.begin) / count;
    uint64_t begin = whole.begin + index * size;
    return (struct part){whole.array, begin, begin + size, whole.access};
}

struct part part_in(struct part part)
{
    part.access = ACCESS_IN;
    return part;
}

struct part part_out(struct part part)
{
    part.access = ACCESS_OUT;
    return part;
}
