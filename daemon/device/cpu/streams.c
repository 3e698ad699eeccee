#include "daemon/device/cpu/streams.h"

#include <assert.h>

void streams_init(struct streams *streams)
{
    *streams = (struct streams){0};
    list_init(&streams->blocked);
    for (size_t i = 0; i < DEVICE_MAX_STREAMS; i++) {
        list_init(&streams->queues[i].commands);
        list_init(&streams->queues[i].blocked_link);
    }
}

static bool streams_have_passed(const struct streams *streams, const struct mark *marks,
                                unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (streams->queues[marks[i].stream].ended < marks[i].sequence) {
            return false;
        }
    }
    return true;
}

static void streams_advance(struct streams *streams, struct stream_queue *queue,
                            struct list *runnable)
{
    struct command *command = list_first(&queue->commands, struct command, link);
    if (!command || queue->is_running || streams->is_halted) {
        return;
    }
    if (streams_have_passed(streams, command->waits, command->wait_count)) {
        queue->is_running = true;
        list_remove(&queue->blocked_link);
        list_remove(&command->link);
        list_append(runnable, &command->link);
    } else if (list_is_empty(&queue->blocked_link)) {
        list_append(&streams->blocked, &queue->blocked_link);
    }
}

void streams_add(struct streams *streams, struct command *command, struct list *runnable)
{
    assert(command->mark.stream < DEVICE_MAX_STREAMS);
    struct stream_queue *queue = &streams->queues[command->mark.stream];
    list_append(&queue->commands, &command->link);
    streams_advance(streams, queue, runnable);
}

void streams_end(struct streams *streams, const struct command *command, struct list *runnable)
{
    struct stream_queue *queue = &streams->queues[command->mark.stream];
    queue->ended = command->mark.sequence;
    queue->is_running = false;
    list_each_safe(blocked, &streams->blocked, struct stream_queue, blocked_link) {
        streams_advance(streams, blocked, runnable);
    }
    streams_advance(streams, queue, runnable);
}
