// What a client has yet to be sent. Replies and events gather into one text message until the
// transport takes it, so a busy client gets batches and an idle one gets each at once.
#pragma once

#include "base/buffer.h"
#include "base/list.h"

// So many bytes before a message's data are the transport's to scribble on.
#define MESSAGE_HEADROOM 16

struct message {
    struct list link;
    bool is_binary;
    char *data;
    size_t size;
    struct buffer text; // holds the data of a text message
    char bytes[];       // and this that of a binary one
};

struct outbox {
    struct list messages;
    size_t message_bytes;
    struct buffer batch;
    size_t batch_count;
    size_t object_start; // in the batch, of the object being written
    bool has_failed;     // memory ran out, and something was lost
};

// NULL if memory ran out.
struct message *message_create_binary(size_t size);
void message_destroy(struct message *message); // takes NULL too

void outbox_init(struct outbox *outbox);
void outbox_fini(struct outbox *outbox);

// Between these two, the caller appends the members of one JSON object.
struct buffer *outbox_begin(struct outbox *outbox);
void outbox_end(struct outbox *outbox);
// Instead of ending it.
void outbox_discard(struct outbox *outbox);

void outbox_add(struct outbox *outbox, struct message *message);
void outbox_add_first(struct outbox *outbox, struct message *message);
// The caller destroys it. NULL if there is none.
struct message *outbox_take(struct outbox *outbox);

static inline size_t outbox_size(const struct outbox *outbox)
{
    return outbox->message_bytes + outbox->batch.size;
}
