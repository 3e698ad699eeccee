#include "tests/injection/device.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "tests/sim/check.h"

#define GARBAGE 0xcd

struct region {
    struct list link;
    uint64_t size;
    char bytes[];
};

struct stand_in {
    struct device device;
    struct device_calls *calls;
    struct list regions; // slabs and variables
    struct list queued;
    struct list finished;
    size_t program_count;
    size_t pin_count;
};

static struct stand_in *stand_in_of(struct device *device)
{
    return CONTAINER_OF(device, struct stand_in, device);
}

static bool call_succeeds(struct stand_in *device, enum error_code code, struct error *error)
{
    struct device_calls *calls = device->calls;
    calls->count++;
    return !calls->first_failure || calls->count - calls->first_failure >= calls->failure_count ||
           FAIL(error, code, "an injected failure");
}

static device_address region_create(struct stand_in *device, uint64_t size, int content)
{
    struct region *region = allocated(malloc(sizeof(*region) + size));
    region->size = size;
    list_append(&device->regions, &region->link);
    return (uintptr_t)memset(region->bytes, content, size);
}

static void region_destroy(device_address address)
{
    struct region *region = CONTAINER_OF(address, struct region, bytes);
    list_remove(&region->link);
    free(region);
}

// NULL unless all of it is this device's memory.
static char *find_bytes(struct stand_in *device, device_address address, uint64_t size)
{
    list_each(region, &device->regions, struct region, link) {
        uint64_t offset = address - (uintptr_t)region->bytes;
        if (offset <= region->size && size <= region->size - offset) {
            return region->bytes + offset;
        }
    }
    return NULL;
}

static char *reach(struct stand_in *device, device_address address, uint64_t size)
{
    char *bytes = find_bytes(device, address, size);
    CHECK(bytes, "%ju bytes at %#jx are not this device's memory", size, address);
    return bytes;
}

static void load(struct stand_in *device, struct program *program)
{
    static const uint32_t add_sizes[] = {8, 8, 4};
    device->program_count++;
    for (size_t i = 0; i < program->image->kernel_count; i++) {
        struct function *function = &program->functions[i];
        *function = (struct function){.max_threads = 1024, .max_shared = 48 * KIB};
        if (!program->image->kernels[i].has_parameters) {
            function->parameter_count = COUNT_OF(add_sizes);
            function->parameter_sizes = allocate_copy(add_sizes, sizeof(add_sizes));
        }
    }
    for (size_t i = 0; i < program->image->variable_count; i++) {
        program->variables[i] = region_create(device, program->image->variables[i].size, 0);
    }
}

static void unload(struct stand_in *device, const struct program *program)
{
    device->program_count--;
    for (size_t i = 0; i < program->image->variable_count; i++) {
        region_destroy(program->variables[i]);
    }
}

static uint32_t word_at(const char *bytes)
{
    uint32_t word = 0;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

// One that fails gets its sums wrong.
static bool launch(struct stand_in *device, struct command *command, struct error *error)
{
    const struct program *program = command->launch.program;
    void *const *arguments = command->launch.arguments;
    bool is_good = call_succeeds(device, ERROR_FAILED, error);
    if (program->image->has_output_buffer) {
        buffer_append_string(&command->output, "\"printed\" \xff\n");
    }
    if (strcmp(program->image->kernels[command->launch.function - program->functions].name,
               "add") != 0) {
        return is_good;
    }
    uint64_t size = command->launch.block[0] * sizeof(uint32_t);
    const char *x = find_bytes(device, *(device_address *)arguments[0], size);
    char *y = find_bytes(device, *(device_address *)arguments[1], size);
    if (!x || !y) {
        return FAIL(error, ERROR_FAULT, "add: an illegal memory access");
    }
    uint32_t amount = word_at(arguments[2]) + (is_good ? 0 : GARBAGE);
    if (program->image->variable_count) {
        uint32_t *counter = (uint32_t *)program->variables[0];
        amount += (*counter)++;
    }
    for (uint64_t at = 0; at < size; at += sizeof(uint32_t)) {
        memcpy(y + at, &(uint32_t){word_at(x + at) + amount}, sizeof(uint32_t));
    }
    return is_good;
}

static bool transfer(struct stand_in *device, const struct command *command, struct error *error)
{
    uint64_t size = command->transfer.size;
    char *host = command->transfer.host;
    char *from =
        command->kind == COMMAND_UPLOAD ? host : reach(device, command->transfer.from, size);
    char *to = command->kind == COMMAND_DOWNLOAD ? host : reach(device, command->transfer.to, size);
    if (command->kind != COMMAND_COPY && !call_succeeds(device, ERROR_FAILED, error)) {
        memset(to, GARBAGE, size);
        return false;
    }
    memcpy(to, from, size);
    return true;
}

static void fill(struct stand_in *device, const struct command *command)
{
    uint64_t size = command->fill.size;
    char *to = reach(device, command->fill.to, size);
    memcpy(to, command->fill.pattern, command->fill.pattern_size);
    for (uint64_t done = command->fill.pattern_size; done < size; done *= 2) {
        memcpy(to + done, to, min_u64(done, size - done));
    }
}

static bool execute(struct stand_in *device, struct command *command, struct error *error)
{
    switch (command->kind) {
    case COMMAND_LAUNCH:
        return launch(device, command, error);
    case COMMAND_FILL:
        fill(device, command);
        return true;
    case COMMAND_LOAD:
        if (!call_succeeds(device, ERROR_FAILED, error)) {
            return false;
        }
        load(device, command->program);
        return true;
    case COMMAND_UNLOAD:
        unload(device, command->program);
        return true;
    case COMMAND_UNPIN:
        device->pin_count--;
        return true;
    default:
        return transfer(device, command, error);
    }
}

bool stand_in_device_run(struct device *device)
{
    struct stand_in *self = stand_in_of(device);
    bool has_any = !list_is_empty(&self->queued);
    for (struct command *command; (command = list_pop(&self->queued, struct command, link));) {
        struct error error;
        command->start_ns = clock_now_ns();
        if (!execute(self, command, &error)) {
            command->failure = allocate_copy(&error, sizeof(error));
        }
        command->end_ns = clock_now_ns();
        list_append(&self->finished, &command->link);
    }
    return has_any;
}

static bool stand_in_slab_create(struct device *device, uint64_t size, struct slab_memory *slab,
                                 struct error *error)
{
    if (!call_succeeds(stand_in_of(device), ERROR_OUT_OF_MEMORY, error)) {
        return false;
    }
    *slab = (struct slab_memory){region_create(stand_in_of(device), size, GARBAGE), size, -1, 0};
    return true;
}

static void stand_in_slab_destroy(struct device *device, const struct slab_memory *slab)
{
    (void)device;
    region_destroy(slab->address);
}

static bool stand_in_pin(struct device *device, void *host, uint64_t size, struct error *error)
{
    (void)host, (void)size;
    bool is_pinned = call_succeeds(stand_in_of(device), ERROR_OUT_OF_MEMORY, error);
    stand_in_of(device)->pin_count += is_pinned;
    return is_pinned;
}

static void stand_in_submit(struct device *device, struct list *commands)
{
    list_splice(&stand_in_of(device)->queued, commands);
}

static void stand_in_collect(struct device *device, struct list *finished)
{
    list_splice(finished, &stand_in_of(device)->finished);
}

static const char *stand_in_failure(struct device *device)
{
    (void)device;
    return NULL;
}

static void stand_in_close(struct device *device)
{
    struct stand_in *self = stand_in_of(device);
    CHECK(list_is_empty(&self->queued) && list_is_empty(&self->finished), "a command is left");
    CHECK(self->program_count == 0, "a program is still loaded");
    CHECK(self->pin_count == 0, "a buffer is still pinned");
    CHECK(list_is_empty(&self->regions), "a slab is left");
    free(self);
}

static const struct device_ops stand_in_ops = {
    .slab_create = stand_in_slab_create,
    .slab_destroy = stand_in_slab_destroy,
    .pin = stand_in_pin,
    .submit = stand_in_submit,
    .collect = stand_in_collect,
    .failure = stand_in_failure,
    .close = stand_in_close,
};

struct device *stand_in_device_create(struct device_calls *calls)
{
    struct stand_in *self = allocate(sizeof(*self));
    self->device.ops = &stand_in_ops;
    self->device.info = (struct device_info){
        .kind = "cpu",
        .name = "stand-in",
        .architecture = "host",
        .memory_bytes = STAND_IN_MEMORY_SIZE,
        .slab_granularity = 4 * KIB,
        .chores_need_idle = true,
        .multiprocessors = 1,
        .max_threads = 1024,
        .max_shared = 48 * KIB,
        .max_grid = {INT32_MAX, UINT16_MAX, UINT16_MAX},
        .max_block = {1024, 1024, 64},
    };
    self->calls = calls;
    list_init(&self->regions);
    list_init(&self->queued);
    list_init(&self->finished);
    return &self->device;
}
