// The records `image` and `code`, and the values of variables. Code is loaded again as its record
// is read, since all that follows needs its addresses and parameters.
#include "daemon/sched/code.h"

#include "base/allocate.h"
#include "daemon/compile/archive.h"
#include "daemon/handover/loader.h"
#include "daemon/handover/saver.h"
#include "daemon/sched/chore.h"

#include <sched.h>
#include <stdlib.h>

static uint64_t save_image(struct saver *saver, const struct image *image)
{
    if (!saver_find(saver, image)) {
        struct buffer archive = {0};
        archive_write_outcome(&archive, &(struct build_outcome){.image = (struct image *)image});
        saver_begin(saver, "image");
        save_bytes(saver, "archive", archive.data, archive.size);
        saver->data.failed |= archive.failed;
        saver_end(saver, image);
        buffer_fini(&archive);
    }
    return saver_find(saver, image);
}

void *load_image(struct loader *loader, const cJSON *record)
{
    size_t size = 0;
    const char *archive = field_bytes(loader, record, "archive", &size);
    struct build_outcome outcome = {0};
    loader_require(loader, archive_read_outcome(archive, size, &outcome) && outcome.image,
                   "its archive is damaged");
    struct image *image = image_retain(outcome.image);
    build_outcome_fini(&outcome);
    return image;
}

static void save_history(struct buffer *out, const struct code *code, unsigned device)
{
    size_t count = code->programs[device].image->kernel_count * HISTORY_SIZE_CLASSES;
    for (size_t i = 0; i < count; i++) {
        const struct history *history = &code->histories[device][i];
        if (history->launches || history->regret_ns) {
            json_begin_array(out, NULL);
            json_put_unsigned(out, NULL, device);
            json_put_unsigned(out, NULL, i / HISTORY_SIZE_CLASSES);
            json_put_unsigned(out, NULL, i % HISTORY_SIZE_CLASSES);
            json_put_unsigned(out, NULL, history->launches);
            json_put_unsigned(out, NULL, history->duration_ns);
            json_put_unsigned(out, NULL, history->alone_ns);
            json_put_unsigned(out, NULL, history->regret_ns);
            json_end_array(out);
        }
    }
}

static void load_history(const struct loader *loader, struct code *code, const cJSON *item)
{
    uint64_t device = item_number(item, 0);
    uint64_t kernel = item_number(item, 1);
    uint64_t size_class = item_number(item, 2);
    loader_require(loader,
                   device < loader->sched->engine_count && code->programs[device].image &&
                       kernel < code->programs[device].image->kernel_count &&
                       size_class < HISTORY_SIZE_CLASSES,
                   "it has the history of no such device, kernel or grid");
    code->histories[device][kernel * HISTORY_SIZE_CLASSES + size_class] = (struct history){
        .launches = item_number(item, 3),
        .duration_ns = item_number(item, 4),
        .alone_ns = item_number(item, 5),
        .regret_ns = item_number(item, 6),
    };
}

uint64_t save_code(struct saver *saver, const struct code *code)
{
    if (saver_find(saver, code)) {
        return saver_find(saver, code);
    }
    uint64_t images[MAX_DEVICES] = {0};
    for (unsigned i = 0; i < code->sched->engine_count; i++) {
        images[i] = code->programs[i].image ? save_image(saver, code->programs[i].image) : 0;
    }
    struct buffer *out = saver_begin(saver, "code");
    json_begin_array(out, "images");
    for (unsigned i = 0; i < code->sched->engine_count; i++) {
        if (images[i]) {
            json_put_unsigned(out, NULL, images[i]);
        } else {
            json_put_null(out, NULL);
        }
    }
    json_end_array(out);
    json_begin_array(out, "has_run");
    for (size_t i = 0; i < code_image(code)->kernel_count; i++) {
        if (code->has_run[i]) {
            json_put_unsigned(out, NULL, i);
        }
    }
    json_end_array(out);
    json_begin_array(out, "history");
    for (unsigned i = 0; i < code->sched->engine_count; i++) {
        if (images[i]) {
            save_history(out, code, i);
        }
    }
    json_end_array(out);
    return saver_end(saver, code);
}

// The loop does not run yet, so this may wait for the devices.
static void finish_jobs(struct loader *loader)
{
    struct sched *sched = loader->sched;
    for (unsigned i = 0; i < sched->engine_count; i++) {
        struct engine *engine = &sched->engines[i];
        chores_step(engine);
        engine_flush(engine);
        while (engine->job_count) {
            const char *failure = engine->device->ops->failure(engine->device);
            loader_require(loader, !failure, failure);
            if (!engine_collect(engine)) {
                sched_yield();
            }
        }
    }
}

void *load_code(struct loader *loader, const cJSON *record)
{
    struct image *images[MAX_DEVICES] = {0};
    bool has_any = false;
    unsigned device = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, json_get(record, "images")) {
        images[device] = cJSON_IsNull(item) ? NULL : loader_thing(loader, item, load_image);
        has_any |= images[device] && device < loader->sched->engine_count;
        device++;
    }
    loader_require(loader, has_any, "no device has it");
    struct code *code = code_acquire(loader->sched, images);
    finish_jobs(loader);
    loader_require(loader, !code->failure, code->failure ? code->failure->message : "");
    cJSON_ArrayForEach(item, json_get(record, "has_run")) {
        size_t kernel = (size_t)item->valuedouble;
        loader_require(loader, kernel < code_image(code)->kernel_count, "no such kernel");
        code->has_run[kernel] = true;
    }
    cJSON_ArrayForEach(item, json_get(record, "history")) {
        load_history(loader, code, item);
    }
    return code;
}

size_t variable_index(const struct array *array)
{
    const struct code *code = array->owner;
    unsigned device = device_set_first(array->devices);
    size_t index = 0;
    // One without any bytes may have the address of the next.
    while (code->programs[device].variables[index] != array->copies[device].address ||
           code_image(code)->variables[index].size != array->size) {
        index++;
    }
    return index;
}

struct errand {
    struct job job;
    const struct loader *loader;
};

static void end_errand(struct job *job)
{
    const struct error *failure = job->command.failure;
    loader_require(CONTAINER_OF(job, struct errand, job)->loader, !failure,
                   failure ? failure->message : "");
}

static void transfer(struct loader *loader, unsigned device, enum command_kind kind,
                     device_address address, void *host, uint64_t size)
{
    struct engine *engine = &loader->sched->engines[device];
    struct errand errand = {
        .job.command = {.kind = kind,
                        .is_awaited = true,
                        .transfer = {.from = address, .to = address, .host = host, .size = size}},
        .job.end = end_errand,
        .loader = loader,
    };
    engine_add_job(engine, &engine->streams[SERVICE_STREAM], &errand.job, NULL);
    finish_jobs(loader);
}

// An initial value may hold addresses in the module, which now lies elsewhere. So a word that is
// still as it was loaded takes its value from the new load.
void load_variable(struct loader *loader, struct array *array, unsigned device)
{
    const struct copy *copy = &array->copies[device];
    uint64_t size = array->size;
    char *current = allocate_array(3, size);
    char *initial = current + size;
    char *fresh = initial + size;
    transfer(loader, device, COMMAND_DOWNLOAD, copy->block.address, current, 2 * size);
    transfer(loader, device, COMMAND_DOWNLOAD, copy->address, fresh, size);
    for (uint64_t at = 0; at + sizeof(device_address) <= size; at += sizeof(device_address)) {
        if (memcmp(current + at, initial + at, sizeof(device_address)) == 0) {
            memcpy(current + at, fresh + at, sizeof(device_address));
        }
    }
    if (memcmp(current, fresh, size) != 0) {
        transfer(loader, device, COMMAND_UPLOAD, copy->address, current, size);
    }
    memcpy(initial, fresh, size);
    transfer(loader, device, COMMAND_UPLOAD, copy->block.address, current, 2 * size);
    free(current);
}
