// The records `account`, `slab`, `cause` and `array`. The contents stay where they are, held by the
// slabs' descriptors.
#include "daemon/handover/loader.h"
#include "daemon/handover/saver.h"
#include "daemon/sched/code.h"

uint64_t save_account(struct saver *saver, const struct account *account)
{
    if (!saver_find(saver, account)) {
        struct buffer *out = saver_begin(saver, "account");
        if (account->usage) {
            json_put_unsigned(out, "user", CONTAINER_OF(account->usage, struct user, usage)->id);
        }
        saver_end(saver, account);
    }
    return saver_find(saver, account);
}

void *load_account(struct loader *loader, const cJSON *record)
{
    struct account *account = account_create(&loader->sched->memory);
    if (json_get(record, "user")) {
        account->usage = &user_find(loader->api, (uid_t)field_number(record, "user"), NULL)->usage;
    }
    return account;
}

static uint64_t save_slab(struct saver *saver, const struct array *array, unsigned device)
{
    const struct slab *slab = array->copies[device].block.slab;
    if (!saver_find(saver, slab)) {
        struct buffer *out = saver_begin(saver, "slab");
        json_put_unsigned(out, "account", save_account(saver, array->account));
        json_put_unsigned(out, "device", device);
        save_descriptor(saver, "descriptor", slab->memory.descriptor);
        json_put_unsigned(out, "size", slab->memory.size);
        json_put_unsigned(out, "number", slab->number);
        json_put_unsigned(out, "untouched_from", slab->untouched_from);
        save_flag(saver, "single_use", slab->is_single_use);
        saver_end(saver, slab);
    }
    return saver_find(saver, slab);
}

void *load_slab(struct loader *loader, const cJSON *record)
{
    struct account *account = LOADED(loader, record, account);
    uint64_t device = field_number(record, "device");
    loader_require(loader, device <= loader->sched->engine_count, "there is no such device");
    struct slab_memory memory = {
        .size = field_number(record, "size"),
        .descriptor = (int)field_number(record, "descriptor"),
    };
    struct error error;
    struct slab *slab = arena_adopt(&account->arenas[device], memory, &error);
    loader_require(loader, slab, error.message);
    slab->number = field_number(record, "number");
    slab->untouched_from = field_number(record, "untouched_from");
    slab->is_single_use = json_get_flag(record, "single_use");
    return slab;
}

uint64_t save_cause(struct saver *saver, const struct cause *cause)
{
    if (!saver_find(saver, cause)) {
        json_put_string(saver_begin(saver, "cause"), "text", cause->text);
        saver_end(saver, cause);
    }
    return saver_find(saver, cause);
}

void *load_cause(struct loader *loader, const cJSON *record)
{
    (void)loader;
    return cause_create(json_get_string(record, "text", ""));
}

// A block whose preparation has not ended is left out. No task has touched it, so it is made
// afresh.
static bool has_block(const struct sched *sched, const struct array *array, unsigned device)
{
    const struct copy *copy = &array->copies[device];
    return copy->block.slab &&
           (device == memory_host(&sched->memory) ||
            copy->prepared.sequence <= sched->engines[device].streams[copy->prepared.stream].ended);
}

static void save_what_array_uses(struct saver *saver, const struct sched *sched,
                                 const struct array *array)
{
    save_account(saver, array->account);
    if (array->owner) {
        save_code(saver, array->owner);
    }
    for (unsigned device = 0; device <= sched->engine_count; device++) {
        if (has_block(sched, array, device)) {
            save_slab(saver, array, device);
        }
    }
    range_each(damage, const struct damage, array->resource.damage.first, array->size) {
        if (damage->cause) {
            save_cause(saver, damage->cause);
        }
    }
}

// Validity already counts the tasks that were issued. Those that run after all keep their device,
// and the others spoil what they would have written, so it stays true.
static void save_validity(struct saver *saver, const struct array *array, bool is_written)
{
    json_begin_array(&saver->line, is_written ? "written" : "read");
    range_each(validity, const struct validity, array->validity.first, array->size) {
        if (validity->devices && validity->is_written == is_written) {
            save_three(saver, NULL, validity->range.begin, validity->range.end, validity->devices);
        }
    }
    json_end_array(&saver->line);
}

uint64_t save_array(struct saver *saver, const struct sched *sched, const struct array *array)
{
    if (saver_find(saver, array)) {
        return saver_find(saver, array);
    }
    save_what_array_uses(saver, sched, array);
    struct buffer *out = saver_begin(saver, "array");
    json_put_unsigned(out, "account", save_account(saver, array->account));
    json_put_unsigned(out, "size", array->size);
    save_flag(saver, "exportable", array->is_exportable);
    save_flag(saver, "pinned", array->is_pinned);
    if (array->owner) {
        json_put_unsigned(out, "code", save_code(saver, array->owner));
        json_put_unsigned(out, "variable", variable_index(array));
    }
    json_begin_array(out, "copies");
    for (unsigned device = 0; device <= sched->engine_count; device++) {
        const struct block *block = &array->copies[device].block;
        if (has_block(sched, array, device)) {
            json_begin_object(out, NULL);
            json_put_unsigned(out, "slab", save_slab(saver, array, device));
            json_put_unsigned(out, "offset", block->address - block->slab->memory.address);
            json_put_unsigned(out, "uses", array->copies[device].uses);
            save_time(saver, "used_us", array->copies[device].used_ns);
            json_end_object(out);
        }
    }
    json_end_array(out);
    save_validity(saver, array, true);
    save_validity(saver, array, false);
    json_begin_array(out, "spoiled");
    range_each(damage, const struct damage, array->resource.damage.first, array->size) {
        if (damage->cause) {
            save_three(saver, NULL, damage->range.begin, damage->range.end,
                       save_cause(saver, damage->cause));
        }
    }
    json_end_array(out);
    return saver_end(saver, array);
}

static struct array *create_array(struct loader *loader, const cJSON *record)
{
    struct account *account = LOADED(loader, record, account);
    struct code *code = LOADED_OR_NULL(loader, record, code);
    uint64_t size = field_number(record, "size");
    if (code) {
        uint64_t index = field_number(record, "variable");
        loader_require(loader, index < code_image(code)->variable_count, "no such variable");
        return code_make_variable(code, index, account);
    }
    return json_get_flag(record, "exportable") ? array_create_exportable(account, size)
                                               : array_create(account, size);
}

static struct use use_of(struct loader *loader, struct array *array, const cJSON *range)
{
    struct use use = {&array->resource, item_number(range, 0), item_number(range, 1), ACCESS_OUT,
                      false};
    loader_require(loader, use.begin < use.end && use.end <= array->size, "a range is wrong");
    return use;
}

static void load_validity(struct loader *loader, struct array *array, const cJSON *ranges,
                          enum access first_access)
{
    device_set places = array->devices | DEVICE_BIT(memory_host(&loader->sched->memory));
    const cJSON *range = NULL;
    cJSON_ArrayForEach(range, ranges) {
        struct use use = use_of(loader, array, range);
        enum access access = first_access;
        for (device_set rest = item_number(range, 2) & places; rest; rest &= rest - 1) {
            array_note_access(array, use.begin, use.end, access, device_set_first(rest));
            access = ACCESS_IN;
        }
    }
}

void *load_array(struct loader *loader, const cJSON *record)
{
    struct array *array = create_array(loader, record);
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, json_get(record, "copies")) {
        struct slab *slab = LOADED(loader, item, slab);
        unsigned device = (unsigned)(slab->arena->pool - loader->sched->memory.pools);
        loader_require(loader, array_adopt(array, slab, device, field_number(item, "offset")),
                       "its block is not free");
        array->copies[device].uses = field_number(item, "uses");
        array->copies[device].used_ns = field_time_ns(item, "used_us");
        if (array->owner && device != memory_host(&loader->sched->memory)) {
            load_variable(loader, array, device);
        }
    }
    array_set_pinned(array, json_get_flag(record, "pinned"));
    load_validity(loader, array, json_get(record, "written"), ACCESS_OUT);
    load_validity(loader, array, json_get(record, "read"), ACCESS_IN);
    cJSON_ArrayForEach(item, json_get(record, "spoiled")) {
        struct use use = use_of(loader, array, item);
        damage_record(&(struct node){.uses = &use, .use_count = 1},
                      loader_thing(loader, cJSON_GetArrayItem(item, 2), load_cause));
    }
    return array;
}
