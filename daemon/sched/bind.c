#include "daemon/sched/bind.h"

#include "daemon/sched/code.h"
#include "daemon/sched/replay.h"

static void bind_launch(struct task *task, struct command *command)
{
    const struct program *program = &task->code->programs[task->engine->index];
    command->kind = COMMAND_LAUNCH;
    command->launch.program = program;
    command->launch.function = &program->functions[task->kernel];
    command->launch.name = task->name;
}

static void bind_computation(struct task *task, struct command *command)
{
    command->is_timed = history_wants_sample(history_on(task, task->engine->index));
    for (size_t i = 0; i < task->node.use_count; i++) {
        if (task->bindings[i].pointer) {
            *task->bindings[i].pointer = use_address(task, i);
        }
    }
    if (task->kind == TASK_LAUNCH) {
        bind_launch(task, command);
    } else if (task->kind == TASK_REPLAY) {
        command->kind = COMMAND_GRAPH;
        command->replay.graph = recording_bind(task->replay->recording, task->engine);
        command->replay.rounds = task->replay->rounds;
    } else {
        command->kind = COMMAND_ROUTINE;
        task->entity->ops->bind_call(task);
    }
}

void bind_command(struct task *task)
{
    struct command *command = &task->job.command;
    if (task_computes(task)) {
        bind_computation(task, command);
    } else if (task->kind == TASK_FILL) {
        command->kind = COMMAND_FILL;
        command->fill.to = use_address(task, 0);
        command->fill.size = first_use_size(task);
    } else {
        bool is_copy = task->kind == TASK_COPY;
        command->kind = is_copy                   ? COMMAND_COPY
                        : task->kind == TASK_READ ? COMMAND_DOWNLOAD
                                                  : COMMAND_UPLOAD;
        command->transfer.from = use_address(task, 0);
        command->transfer.to = use_address(task, is_copy ? 1 : 0);
        command->transfer.size = first_use_size(task);
        command->transfer.is_from_host = task->is_from_host;
        command->transfer.sender = task->entity;
    }
}
