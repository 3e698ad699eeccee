// `module`: from the request, through the compiler and the devices, to the reply.
#include "daemon/api/module.h"

#include "base/allocate.h"
#include "daemon/api/build.h"
#include "daemon/api/request.h"

#include <assert.h>
#include <stdlib.h>

const char *architecture_of(const struct sched *sched, unsigned device)
{
    return sched->engines[device].device->info.architecture;
}

unsigned target_of(const struct sched *sched, unsigned device)
{
    unsigned first = 0;
    while (strcmp(architecture_of(sched, first), architecture_of(sched, device)) != 0) {
        first++;
    }
    return first;
}

static void module_fail(struct module *module, const struct error *error, const char *log)
{
    free(module->failure);
    free(module->failure_log);
    module->failure = allocate_copy(error, sizeof(*error));
    module->failure_log = log ? allocate_string(log) : NULL;
}

static void forget_request(struct module *module)
{
    cJSON_Delete(module->request);
    module->request = NULL;
    buffer_fini(&module->payload);
}

static void reserve(struct module *module, uint64_t bytes)
{
    module->client->owner->quota.bytes += bytes - module->reserved_bytes;
    module->reserved_bytes = bytes;
}

static void module_settle(struct module *module)
{
    struct client *client = module->client;
    quota_waiter_cancel(&module->quota_waiter);
    reserve(module, 0);
    if (module->failure) {
        struct buffer *out = reply_begin_error(client, &module->pending.id, module->failure);
        if (module->failure_log) {
            json_put_string(out, "log", module->failure_log);
        }
        reply_end_error(client);
    } else {
        struct buffer *out = reply_begin(client, module->pending.id);
        module_put_kernels(module, out);
        json_put_flag(out, "cached", module->was_cached);
        if (module->image->log && module->image->log[0]) {
            json_put_string(out, "log", module->image->log);
        }
        reply_end(client, module->is_quiet);
    }
    forget_request(module);
    object_settle(client, module->object);
    client->task_bytes -= module->size;
    pending_end(client, &module->pending, module->failure);
}

static void on_loaded(struct code_waiter *waiter)
{
    struct module *module = CONTAINER_OF(waiter, struct module, waiter);
    struct error error;
    if (module->code->failure) {
        module_fail(module, module->code->failure, NULL);
    } else if (!module_bind(module, &error)) {
        module_fail(module, &error, NULL);
    } else {
        module_make_variables(module);
        quota_hold_code(&module->client->owner->quota, module->code);
    }
    if (module->failure) {
        // No quota counts it.
        code_release(module->code);
        module->code = NULL;
    }
    module_settle(module);
}

// Source can differ by architecture. Builds serve together only if they look the same from outside.
static bool images_agree(const struct image *left, const struct image *right)
{
    bool agree = left->variable_count == right->variable_count;
    for (size_t i = 0; agree && i < left->variable_count; i++) {
        agree = strcmp(left->variables[i].name, right->variables[i].name) == 0 &&
                left->variables[i].size == right->variables[i].size;
    }
    for (size_t i = 0; agree && i < left->kernel_count; i++) {
        const struct image_kernel *kernel = &left->kernels[i];
        agree = kernel->parameter_count == right->kernels[i].parameter_count;
        for (size_t at = 0; agree && at < kernel->parameter_count; at++) {
            const struct parameter *other = &right->kernels[i].parameters[at];
            agree = kernel->parameters[at].size == other->size &&
                    kernel->parameters[at].dtype == other->dtype &&
                    kernel->parameters[at].is_const == other->is_const;
        }
    }
    return agree;
}

// Loading puts the variables on the devices, so they are asked for before they become arrays.
static uint64_t bytes_needed(const struct image *image)
{
    uint64_t bytes = image->binary_size;
    for (size_t i = 0; i < image->variable_count; i++) {
        bytes += variable_footprint(min_u64(image->variables[i].size, MAX_SIZE));
        bytes = min_u64(bytes, MAX_SIZE);
    }
    return bytes;
}

static void module_load(struct quota_waiter *waiter)
{
    struct module *module = CONTAINER_OF(waiter, struct module, quota_waiter);
    struct sched *sched = module->client->entity.sched;
    struct error error;
    enum quota_answer answer = quota_ask(waiter, bytes_needed(module->image), &error);
    if (answer == QUOTA_REFUSED) {
        error_prefix(&error, "module: ");
        module_fail(module, &error, NULL);
        module_settle(module);
    }
    if (answer != QUOTA_GRANTED) {
        return;
    }
    reserve(module, bytes_needed(module->image));
    struct image *images[MAX_DEVICES] = {0};
    for (device_set rest = module->devices; rest; rest &= rest - 1) {
        unsigned device = device_set_first(rest);
        images[device] = module->targets[target_of(sched, device)].image;
    }
    module->code = code_acquire(sched, images);
    if (!code_wait(module->code, &module->waiter)) {
        on_loaded(&module->waiter);
    }
}

static void choose_devices(struct module *module)
{
    const struct sched *sched = module->client->entity.sched;
    for (unsigned i = 0; i < sched->engine_count; i++) {
        struct image *image = module->targets[target_of(sched, i)].image;
        module->image = module->image ? module->image : image;
        if (image && images_agree(module->image, image)) {
            module->devices |= DEVICE_BIT(i);
        }
    }
    // What one kind of device cannot run is no failure while another can.
    if (module->failure && (!module->devices || module->failure->code != ERROR_UNSUPPORTED)) {
        module_settle(module);
        return;
    }
    free(module->failure);
    module->failure = NULL;
    assert(module->image);
    module_load(&module->quota_waiter);
}

void module_note_built(void *context, const struct build_result *result)
{
    struct target *target = context;
    struct module *module = target->module;
    target->build = NULL;
    module->was_cached &= result->was_cached;
    if (result->image) {
        target->image = image_retain(result->image);
    } else if (!module->failure || module->failure->code == ERROR_UNSUPPORTED) {
        module_fail(module, &result->error, result->log);
    }
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        if (module->targets[i].build) {
            return;
        }
    }
    builds_end(module);
    choose_devices(module);
}

void module_destroy(struct module *module, const struct error *error)
{
    if (error && module->object->is_unsettled) {
        module_fail(module, error, NULL);
        module_settle(module);
    }
    builds_end(module);
    if (module->variables) {
        quota_drop_code(&module->client->owner->quota, module->code);
    }
    for (size_t i = 0; module->variables && i < module->image->variable_count; i++) {
        array_close(module->variables[i]);
    }
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        if (module->targets[i].build) {
            build_abandon(module->targets[i].build);
        }
        if (module->targets[i].image) {
            image_release(module->targets[i].image);
        }
    }
    list_remove(&module->waiter.link);
    if (module->code) {
        code_release(module->code);
    }
    HASH_CLEAR(hh, module->kernels_by_name);
    for (size_t i = 0; i < module->kernel_count; i++) {
        free(module->kernels[i].entry);
        signature_fini(&module->kernels[i].signature);
        free(module->kernels[i].parameters);
    }
    forget_request(module);
    free(module->kernels);
    free(module->variables);
    free(module->failure);
    free(module->failure_log);
    free(module);
}

static bool parse_kernels(struct module *module, const cJSON *entries, struct error *error)
{
    module->kernels = allocate_array((size_t)cJSON_GetArraySize(entries), sizeof(struct kernel));
    for (const cJSON *entry = entries->child; entry; entry = entry->next) {
        struct kernel *kernel = &module->kernels[module->kernel_count];
        if (!signature_parse(&kernel->signature, entry->valuestring, error)) {
            return FAIL_AT(error, "\"kernels[%zu]\": ", module->kernel_count);
        }
        kernel->entry = allocate_string(entry->valuestring);
        module->kernel_count++;
        const char *name = kernel->signature.name;
        struct kernel *twin = NULL;
        HASH_FIND_STR(module->kernels_by_name, name, twin);
        if (twin) {
            return FAIL(error, ERROR_BAD_REQUEST, "\"kernels\" names %.200s twice", name);
        }
        HASH_ADD_KEYPTR(hh, module->kernels_by_name, name, strlen(name), kernel);
    }
    return true;
}

struct module *module_create(struct client *client, const cJSON *entries, struct error *error)
{
    struct module *module = allocate(sizeof(*module));
    module->client = client;
    module->was_cached = true;
    module->waiter.loaded = on_loaded;
    list_init(&module->waiter.link);
    list_init(&module->in_unbuilt);
    quota_waiter_init(&module->quota_waiter, client, module_load);
    if (!parse_kernels(module, entries, error)) {
        module_destroy(module, NULL);
        return NULL;
    }
    return module;
}

void module_add_object(struct module *module, uint64_t id)
{
    module->pending.id = id;
    module->object = object_add(module->client, id, OBJECT_MODULE);
    module->object->module = module;
}

static bool keep_request(struct module *module, const struct request *request, struct error *error)
{
    if (!!json_get(request->json, "source") + !!json_get(request->json, "ptx") +
            !!request->payload !=
        1) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "give exactly one of \"source\", \"ptx\" and a cubin as the payload");
    }
    module->request = cJSON_Duplicate(request->json, true);
    if (request->payload) {
        buffer_append(&module->payload, request->payload, request->payload_size);
    }
    return (module->request && !module->payload.failed) ||
           FAIL(error, ERROR_OUT_OF_MEMORY, "no host memory to hold it");
}

bool serve_module(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct module *module = user_check_room(client->owner, LIMIT_MODULES, error)
                                ? module_create(client, json_get(request->json, "kernels"), error)
                                : NULL;
    if (!module) {
        return FAIL_AT(error, "module: ");
    }
    if (!keep_request(module, request, error) || !builds_request(module, error)) {
        module_destroy(module, NULL);
        return FAIL_AT(error, "module: ");
    }
    module->is_quiet = request->is_quiet;
    module_add_object(module, request->id);
    object_unsettle(client, module->object);
    pending_begin(client, &module->pending, request->id);
    module->size = request_size(request);
    client->task_bytes += module->size;
    return true;
}

struct module *module_of_request(const struct request *request, struct error *error)
{
    const struct object *object =
        object_named(request->client, request->json, OBJECT_MODULE, error);
    const struct error *failure = object ? object->module->failure : NULL;
    if (failure) {
        error_set(error, ERROR_DEPENDENCY_FAILED, "module %ju ended in %s: %s", object->id,
                  error_code_name(failure->code), failure->message);
    }
    return object && !failure ? object->module : NULL;
}
