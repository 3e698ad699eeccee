#include "daemon/api/beacon.h"

#include "base/allocate.h"
#include "daemon/api/request.h"
#include "daemon/api/waiter.h"

#include <stdlib.h>

struct beacon *beacon_create(void)
{
    struct beacon *beacon = allocate(sizeof(*beacon));
    beacon->keepers = 1;
    list_init(&beacon->waiters);
    return beacon_retain(beacon);
}

struct beacon *beacon_retain(struct beacon *beacon)
{
    beacon->references++;
    return beacon;
}

void beacon_release(struct beacon *beacon)
{
    if (--beacon->references) {
        return;
    }
    if (beacon->payer) {
        user_give(beacon->payer, LIMIT_DESCRIPTORS);
    }
    free(beacon);
}

void beacon_charge(struct beacon *beacon, struct user *payer)
{
    beacon->payer = payer;
    user_take(payer, LIMIT_DESCRIPTORS);
}

void beacon_add_keeper(struct beacon *beacon)
{
    beacon->keepers++;
}

static bool fail_unkept(const struct beacon *beacon, struct error *error)
{
    return FAIL(error, ERROR_DEPENDENCY_FAILED,
                "wait: the array's publisher has left or let go of it, at version %ju",
                beacon->version);
}

void beacon_drop_keeper(struct beacon *beacon)
{
    if (--beacon->keepers) {
        return;
    }
    list_each_safe(waiter, &beacon->waiters, struct waiter, link) {
        struct error error;
        fail_unkept(beacon, &error);
        waiter_fail(waiter, &error);
    }
}

void signal_attach(struct work *work, struct beacon *beacon)
{
    work->beacon = beacon_retain(beacon);
    beacon_add_keeper(beacon);
}

bool serve_signal(struct request *request, struct error *error)
{
    struct slice slice;
    if (!slice_parse(request->client, request->json, &slice, error) ||
        !handle_check_write(slice.handle, error)) {
        return FAIL_AT(error, "signal: ");
    }
    struct work *work = work_create(request, TASK_SIGNAL, "signal", 1, 0);
    work_add_use(work, slice_use(&slice, ACCESS_IN), (struct binding){.label = "the array"});
    if (!work_submit(work, request, error)) {
        return false;
    }
    signal_attach(work, handle_beacon(slice.handle));
    return true;
}

static void beacon_raise(struct beacon *beacon)
{
    if (++beacon->version <= beacon->least_after) {
        return;
    }
    beacon->least_after = UINT64_MAX;
    list_each_safe(waiter, &beacon->waiters, struct waiter, link) {
        if (beacon->version > waiter->after) {
            json_put_unsigned(waiter_begin_reply(waiter), "version", beacon->version);
            waiter_succeed(waiter);
        } else {
            beacon->least_after = min_u64(beacon->least_after, waiter->after);
        }
    }
}

void signal_finish(struct work *work)
{
    struct beacon *beacon = work->beacon;
    if (!work->task.failure) {
        beacon_raise(beacon);
        json_put_unsigned(reply_begin(work->client, work->task.request), "version",
                          beacon->version);
        reply_end(work->client, work->is_quiet);
    }
    beacon_drop_keeper(beacon);
    beacon_release(beacon);
}

bool serve_wait(struct request *request, struct error *error)
{
    struct object *object = object_named(request->client, request->json, OBJECT_ARRAY, error);
    if (!object) {
        return FAIL_AT(error, "wait: ");
    }
    struct beacon *beacon = handle_beacon(&object->handle);
    uint64_t after = json_get_unsigned(request->json, "after", 0);
    if (beacon->version > after && !request->is_cancelled) {
        json_put_unsigned(reply_begin(request->client, request->id), "version", beacon->version);
        reply_end(request->client, request->is_quiet);
        return true;
    }
    if (beacon->keepers == 0 && !request->is_cancelled) {
        return fail_unkept(beacon, error);
    }
    struct waiter *waiter = waiter_create(request, OPERATION_WAIT, &beacon->waiters, error);
    if (waiter) {
        waiter->beacon = beacon;
        waiter->after = after;
        beacon->least_after = min_u64(beacon->least_after, after);
    }
    return waiter;
}
