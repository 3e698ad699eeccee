#include "daemon/api/outbox.h"

#include "base/allocate.h"
#include "protocol/json.h"

#include <stdlib.h>

// Well below the 1 MiB that stock clients accept by default.
#define BATCH_FULL_SIZE (128 * KIB)

struct message *message_create_binary(size_t size)
{
    struct message *message = malloc(sizeof(*message) + MESSAGE_HEADROOM + size);
    if (message) {
        *message = (struct message){.is_binary = true, .size = size};
        message->data = message->bytes + MESSAGE_HEADROOM;
    }
    return message;
}

void message_destroy(struct message *message)
{
    if (message) {
        buffer_fini(&message->text);
        free(message);
    }
}

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){0};
    list_init(&outbox->messages);
}

void outbox_fini(struct outbox *outbox)
{
    for (struct message *message; (message = outbox_take(outbox));) {
        message_destroy(message);
    }
    buffer_fini(&outbox->batch);
}

static void outbox_append(struct outbox *outbox, struct message *message)
{
    list_append(&outbox->messages, &message->link);
    outbox->message_bytes += sizeof(*message) + message->size;
}

static void outbox_seal(struct outbox *outbox)
{
    if (outbox->batch_count == 0) {
        return;
    }
    // An object that is alone goes without the brackets.
    bool is_list = outbox->batch_count > 1;
    buffer_append(&outbox->batch, "]", is_list);
    if (outbox->batch.failed) {
        outbox->has_failed = true;
        buffer_fini(&outbox->batch);
    } else {
        struct message *message = allocate(sizeof(*message));
        size_t start = MESSAGE_HEADROOM + !is_list;
        message->text = outbox->batch;
        message->data = message->text.data + start;
        message->size = message->text.size - start;
        outbox_append(outbox, message);
        outbox->batch = (struct buffer){0};
    }
    outbox->batch_count = 0;
}

struct buffer *outbox_begin(struct outbox *outbox)
{
    outbox->object_start = outbox->batch.size;
    if (outbox->batch_count++ == 0) {
        static const char start[MESSAGE_HEADROOM + 1] = {[MESSAGE_HEADROOM] = '['};
        buffer_append(&outbox->batch, start, sizeof(start));
    }
    json_begin_object(&outbox->batch, NULL);
    return &outbox->batch;
}

void outbox_end(struct outbox *outbox)
{
    json_end_object(&outbox->batch);
    if (outbox->batch.size >= BATCH_FULL_SIZE) {
        outbox_seal(outbox);
    }
}

void outbox_discard(struct outbox *outbox)
{
    outbox->batch.size = outbox->object_start;
    outbox->batch_count--;
}

void outbox_add(struct outbox *outbox, struct message *message)
{
    outbox_seal(outbox);
    outbox_append(outbox, message);
}

void outbox_add_first(struct outbox *outbox, struct message *message)
{
    list_append(outbox->messages.next, &message->link);
    outbox->message_bytes += sizeof(*message) + message->size;
}

struct message *outbox_take(struct outbox *outbox)
{
    if (list_is_empty(&outbox->messages)) {
        outbox_seal(outbox);
    }
    struct message *message = list_pop(&outbox->messages, struct message, link);
    if (message) {
        outbox->message_bytes -= sizeof(*message) + message->size;
    }
    return message;
}
