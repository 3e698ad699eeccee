// What clients hear without asking. A client that has fallen behind loses events, and is told how
// many once it has caught up.
#pragma once

#include "daemon/api/work.h"

enum topic {
    TOPIC_TASK = 1,
    TOPIC_PROGRESS = 2,
    TOPIC_FAULT = 4,
    TOPIC_STATUS = 8,
};

struct progress {
    char *tag;
    uint64_t done;
    uint64_t total;
    struct list works; // that `cancel` may yet reach
    struct list in_changed;
    struct list in_complete;
    UT_hash_handle hh;
};

void events_init(struct client *client);
void events_fini(struct client *client);
void events_subscribe(struct client *client, unsigned topics, bool wants_all);
void events_unsubscribe(struct client *client);
// Takes up a tag's count from before a restart. Its unfinished tasks are added afterwards.
void events_restore_progress(struct client *client, const char *tag, uint64_t done);

// Starts an event, for the caller to add members to and end in the outbox. NULL if it is lost.
struct buffer *event_begin(struct client *client, const char *name);

// Whether anybody subscribes to this client's tasks.
bool events_watch_tasks(const struct client *client);

// The list of a tag's unfinished tasks, or NULL.
struct list *events_tagged_works(const struct client *client, const char *tag);

void events_task_queued(struct work *work);
void events_task_started(const struct work *work);
void events_task_finished(const struct work *work);
void events_output(const struct work *work, const char *text, size_t size);

// Sends what was put off: progress, and the count of lost events.
void events_flush(struct client *client);

// Appends the members that describe a task, in an event or in the reply to `dag`.
void work_put(const struct api *api, const struct work *work, struct buffer *out);
