#include "daemon/api/shared_buffer.h"

#include "base/allocate.h"
#include "base/memfd.h"
#include "base/text.h"
#include "daemon/api/request.h"
#include "daemon/sched/chore.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// Each takes a descriptor.
#define MAX_BUFFERS_PER_CLIENT 1024

// Filling or emptying a mapping locks the whole address space, which the loop needs too.
#define STEP_SIZE MIB

static void unmake(uv_work_t *labour)
{
    const struct shared_buffer *buffer = CONTAINER_OF(labour, struct shared_buffer, labour);
    for (uint64_t at = 0; buffer->bytes && at < buffer->footprint; at += STEP_SIZE) {
        munmap(buffer->bytes + at, min_u64(STEP_SIZE, buffer->footprint - at));
    }
    if (buffer->descriptor >= 0) {
        close(buffer->descriptor);
    }
}

static void on_unmade(uv_work_t *labour, int status)
{
    (void)status;
    struct shared_buffer *buffer = CONTAINER_OF(labour, struct shared_buffer, labour);
    api_host_pool(buffer->api)->outside_bytes -= buffer->footprint;
    buffer->api->freed_buffer_bytes -= buffer->footprint;
    sched_poke(buffer->api->options.sched);
    resource_fini(&buffer->order);
    free(buffer);
}

static void start_unmaking(struct job *unpinning)
{
    struct shared_buffer *buffer = CONTAINER_OF(unpinning, struct shared_buffer, unpinning);
    uv_queue_work(buffer->api->options.loop, &buffer->labour, unmake, on_unmade);
}

void shared_buffer_release(struct shared_buffer *buffer)
{
    struct api *api = buffer->api;
    if (--buffer->references) {
        return;
    }
    buffer->payer->quota.bytes -= buffer->footprint;
    buffer->payer->quota.doomed_bytes -= buffer->footprint;
    api->freed_buffer_bytes += buffer->footprint;
    if (!buffer->pinner || !buffer->is_ready) {
        start_unmaking(&buffer->unpinning);
        return;
    }
    buffer->unpinning = (struct job){
        .command = {.kind = COMMAND_UNPIN,
                    .transfer = {.host = buffer->bytes, .size = buffer->footprint}},
        .end = start_unmaking,
    };
    // A GPU that is never idle would otherwise keep them all.
    chore_add(buffer->pinner, &buffer->unpinning,
              api->freed_buffer_bytes > api_host_pool(api)->budget_bytes / 4);
}

// `failure` is NULL for success.
static void settle(struct shared_buffer *buffer, const struct error *failure)
{
    struct client *client = buffer->client;
    if (failure) {
        reply_error(client, &buffer->pending.id, failure);
    } else {
        ticket_issue(&buffer->ticket, client, buffer->descriptor);
        json_put_string(reply_begin(client, buffer->pending.id), "ticket",
                        buffer->ticket.secret.text);
        reply_end(client, buffer->is_quiet);
    }
    object_settle(client, buffer->object);
    // Like a refusal, its failure concerns the next sync only if nobody waits to hear.
    pending_end(client, &buffer->pending, buffer->is_quiet ? failure : NULL);
}

static void leave_client(struct shared_buffer *buffer, const struct error *error)
{
    if (buffer->object->is_unsettled) {
        settle(buffer, error);
    }
    ticket_revoke(&buffer->ticket, buffer->api);
    buffer->client->buffer_count--;
    user_give(buffer->client->owner, LIMIT_DESCRIPTORS);
    buffer->client = NULL;
    buffer->payer->quota.doomed_bytes += buffer->footprint;
}

void shared_buffer_close(struct shared_buffer *buffer, const struct error *error)
{
    leave_client(buffer, error);
    shared_buffer_release(buffer);
}

static void make(uv_work_t *labour)
{
    struct shared_buffer *buffer = CONTAINER_OF(labour, struct shared_buffer, labour);
    if (buffer->descriptor < 0) {
        buffer->descriptor = memfd_create_sealed("grd-buffer", buffer->footprint);
    }
    char *bytes = buffer->descriptor < 0 ? MAP_FAILED
                                         : mmap(NULL, buffer->footprint, PROT_READ | PROT_WRITE,
                                                MAP_SHARED, buffer->descriptor, 0);
    if (bytes == MAP_FAILED) {
        error_set(&buffer->failure, ERROR_OUT_OF_MEMORY, "buffer: cannot get %s of memory: %s",
                  text_size(buffer->size).text, strerror(errno));
        return;
    }
    buffer->bytes = bytes;
    madvise(bytes, buffer->footprint, MADV_DONTFORK);
    for (uint64_t at = 0; at < buffer->footprint; at += STEP_SIZE) {
        madvise(bytes + at, min_u64(STEP_SIZE, buffer->footprint - at), MADV_POPULATE_WRITE);
    }
    struct device *device = buffer->pinner ? buffer->pinner->device : NULL;
    buffer->is_ready = !device ||
                       device->ops->pin(device, bytes, buffer->footprint, &buffer->failure) ||
                       FAIL_AT(&buffer->failure, "buffer: cannot pin it: ");
}

static void on_made(uv_work_t *labour, int status)
{
    (void)status;
    struct shared_buffer *buffer = CONTAINER_OF(labour, struct shared_buffer, labour);
    struct client *client = buffer->client;
    if (client && buffer->is_ready) {
        settle(buffer, NULL);
    } else if (client && buffer->failure.code != ERROR_FAULT) {
        // After a fault it stays unsettled, and is made again once the daemon has restarted.
        leave_client(buffer, &buffer->failure);
        object_remove(client, buffer->object);
        buffer->references--;
    }
    shared_buffer_release(buffer);
}

static uint64_t footprint_of(uint64_t size)
{
    return round_up(size, (uint64_t)getpagesize());
}

// It counts as freed whenever it has no client.
static struct shared_buffer *shared_buffer_create(struct user *payer, int descriptor, uint64_t size)
{
    struct api *api = payer->api;
    struct shared_buffer *buffer = allocate(sizeof(*buffer));
    buffer->api = api;
    buffer->payer = payer;
    buffer->references = 1;
    buffer->size = size;
    buffer->footprint = footprint_of(size);
    buffer->pinner = chores_find_pinner(api->options.sched);
    buffer->descriptor = descriptor;
    resource_init(&buffer->order, size);
    api_host_pool(api)->outside_bytes += buffer->footprint;
    payer->quota.bytes += buffer->footprint;
    payer->quota.doomed_bytes += buffer->footprint;
    return buffer;
}

struct shared_buffer *shared_buffer_adopt(struct user *payer, int descriptor, uint64_t size,
                                          struct error *error)
{
    struct shared_buffer *buffer = shared_buffer_create(payer, descriptor, size);
    make(&buffer->labour);
    if (!buffer->is_ready) {
        *error = buffer->failure;
        shared_buffer_release(buffer);
        return NULL;
    }
    return buffer;
}

void shared_buffer_attach(struct shared_buffer *buffer, struct client *client, uint64_t id)
{
    buffer->references++;
    buffer->client = client;
    buffer->payer->quota.doomed_bytes -= buffer->footprint;
    buffer->object = object_add(client, id, OBJECT_BUFFER);
    buffer->object->buffer = buffer;
    client->buffer_count++;
    user_take(client->owner, LIMIT_DESCRIPTORS);
}

static bool check_count(const struct client *client, struct error *error)
{
    if (client->buffer_count == MAX_BUFFERS_PER_CLIENT) {
        return FAIL(error, ERROR_LIMIT, "a client may have at most %d", MAX_BUFFERS_PER_CLIENT);
    }
    return user_check_room(client->owner, LIMIT_DESCRIPTORS, error);
}

static bool make_room(struct api *api, uint64_t footprint, struct error *error)
{
    const struct pool *pool = api_host_pool(api);
    // Copies are not dropped for a buffer that could not fit even without them.
    if (pool->outside_bytes + footprint <= pool->budget_bytes) {
        memory_make_host_room(&api->options.sched->memory, footprint);
    }
    if (footprint <= pool_room_bytes(pool)) {
        return true;
    }
    struct engine *pinner = chores_find_pinner(api->options.sched);
    if (pinner && api->freed_buffer_bytes) {
        chores_hurry(pinner);
    }
    return FAIL(error, ERROR_OUT_OF_MEMORY,
                "no room for %s: %s of the %s allowed (host_memory) are taken%s",
                text_size(footprint).text, text_size(pool->outside_bytes + pool->slab_bytes).text,
                text_size(pool->budget_bytes).text,
                api->freed_buffer_bytes ? ", and some of that will soon be free" : "");
}

bool serve_buffer(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct api *api = client->api;
    uint64_t size = json_get_unsigned(request->json, "size", 0);
    if (!ticket_check_client(client, error) || !check_count(client, error) ||
        !request_ask_quota(request, footprint_of(size), error) ||
        !make_room(api, footprint_of(size), error)) {
        return request->is_put_off || FAIL_AT(error, "buffer: ");
    }
    struct shared_buffer *buffer = shared_buffer_create(client->owner, -1, size);
    buffer->is_quiet = request->is_quiet;
    shared_buffer_attach(buffer, client, request->id);
    object_unsettle(client, buffer->object);
    pending_begin(client, &buffer->pending, request->id);
    uv_queue_work(api->options.loop, &buffer->labour, make, on_made);
    return true;
}

bool shared_buffer_transfer(const struct request *request, enum task_kind kind,
                            const struct slice *slice, struct error *error)
{
    const struct object *object =
        object_named(request->client, request->json, OBJECT_BUFFER, error);
    if (!object) {
        return false;
    }
    struct shared_buffer *buffer = object->buffer;
    bool is_read = kind == TASK_READ;
    struct use use = slice_use(slice, is_read ? ACCESS_IN : ACCESS_OUT);
    uint64_t size = use.end - use.begin;
    uint64_t begin = json_get_unsigned(request->json, "buffer_offset", 0);
    if (begin > buffer->size || size > buffer->size - begin) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "%ju bytes from \"buffer_offset\" %ju run past the end of a buffer of %ju",
                    size, begin, buffer->size);
    }
    struct work *work = work_create(request, kind, is_read ? "read" : "write", 2, 0);
    work->task.job.command.transfer.host = buffer->bytes + begin;
    work->task.job.command.transfer.is_pinned = true;
    work_add_use(work, use, (struct binding){.label = "the array"});
    work_add_use(
        work,
        (struct use){&buffer->order, begin, begin + size, is_read ? ACCESS_OUT : ACCESS_IN, true},
        (struct binding){0});
    if (!work_choose_device(work, request, error)) {
        work_destroy(work);
        return false;
    }
    if (!work_submit(work, request, error)) {
        return false;
    }
    work->buffer = buffer;
    buffer->references++;
    return true;
}
