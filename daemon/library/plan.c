#include "daemon/library/plan.h"

#include "daemon/device/primitives/typed.h"
#include "daemon/library/call.h"
#include "daemon/library/emitter.h"
#include "daemon/library/kit.h"
#include "daemon/library/prepare.h"
#include "daemon/sched/width.h"

#include <stdlib.h>

#define MAX_UNUSED_PLANS 1024
// Made-up addresses lie so far apart, where no device has memory.
#define TRIAL_SPACING ((device_address)1 << 40)

struct share_emitter {
    struct emitter emitter;
    struct plan_share *share;
};

static unsigned plan_device_count(const struct plan *plan)
{
    return plan->catalog->options.sched->engine_count;
}

static const struct device_info *share_info(const struct plan_share *share)
{
    return &share->plan->catalog->options.sched->engines[share->device].device->info;
}

// The trial meets every kit, so a call finds each among the share's own.
static const struct program *find_program(struct emitter *emitter, const struct kit *kit,
                                          enum dtype element)
{
    struct plan_share *share = CONTAINER_OF(emitter, struct share_emitter, emitter)->share;
    for (size_t i = 0; i < share->kit_count; i++) {
        const struct built_kit *built = share->kits[i];
        if (built->kit == kit && built->element == element) {
            return built->is_ready ? &built->code->programs[share->device] : NULL;
        }
    }
    share->kits = reallocate_array(share->kits, share->kit_count + 1, sizeof(struct built_kit *));
    share->kits[share->kit_count++] = kit_get(share->plan->catalog, kit, element, share->device);
    return NULL;
}

// Gives the scratch space taken.
static uint64_t share_emit(struct plan_share *share, const union value *values,
                           device_address scratch, bool wants_checks, struct routine *routine)
{
    struct share_emitter emitter = {
        .emitter = {.form = &share->plan->form,
                    .values = values,
                    .info = share_info(share),
                    .wants_checks = wants_checks,
                    .scratch = scratch,
                    .find_program = find_program},
        .share = share,
    };
    emitter_run(&emitter.emitter, routine);
    if (routine->has_primitives && !share->preparations) {
        share->preparations = allocate_array(routine->step_count, sizeof(struct preparation));
    }
    size_t count = 0;
    for (size_t i = 0; i < routine->step_count; i++) {
        if (routine->steps[i].kind == STEP_PRIMITIVE) {
            routine->steps[i].primitive.preparation = &share->preparations[count++];
        }
    }
    share->preparation_count = count;
    return emitter.emitter.scratch_bytes;
}

void plan_emit(struct plan *plan, unsigned device, const union value *values,
               device_address scratch, bool wants_checks, struct routine *routine)
{
    struct plan_share *share = &plan->shares[device];
    share_emit(share, values, scratch, wants_checks, routine);
    routine->workspace = scratch + share->scratch_bytes;
}

// A library does not say how wide its kernels are, so they are judged like a copy of the arrays.
static unsigned trial_width(const struct plan_share *share, uint64_t array_bytes)
{
    uint64_t width = copy_width(array_bytes);
    for (size_t i = 0; i < share->trial.step_count; i++) {
        const struct step *step = &share->trial.steps[i];
        if (step->kind == STEP_KERNEL) {
            width = max_u64(width, launch_width(&step->launch, share_info(share)));
        }
    }
    return width_clamp(width);
}

static bool needs_host(struct plan_share *share, const union value *values)
{
    struct routine routine;
    share_emit(share, values, TRIAL_SPACING, false, &routine);
    bool has_gate = false;
    for (size_t i = 0; i < routine.step_count; i++) {
        has_gate |= routine.steps[i].kind == STEP_GATE;
    }
    free(routine.steps);
    return has_gate || routine.may_block;
}

static void share_begin(struct plan *plan, unsigned device)
{
    struct plan_share *share = &plan->shares[device];
    share->plan = plan;
    share->device = device;
    list_init(&share->link);
    union value values[MAX_ARGUMENTS];
    memset(values, 0, sizeof(values));
    uint64_t array_bytes = 0;
    for (size_t i = 0; i < plan->form.function->slot_count; i++) {
        const struct argument *array = &plan->form.arguments[i];
        if (array->kind == ARGUMENT_ARRAY && argument_count(array)) {
            values[i].address = (i + 2) * TRIAL_SPACING + array->alignment;
            array_bytes += argument_count(array) * dtype_size(array->dtype);
        } else if (array->kind == ARGUMENT_NUMBER &&
                   strcmp(plan->form.function->slots[i].name, "alpha") == 0) {
            // With 0 a library skips the work, and so would rehearse other kernels than a call's.
            memcpy(values[i].number, one_of(array->dtype), dtype_size(array->dtype));
        }
    }
    plan->traits.needs_host |= needs_host(share, values);
    share->scratch_bytes = share_emit(share, values, TRIAL_SPACING, true, &share->trial);
    share->trial.workspace = TRIAL_SPACING + share->scratch_bytes;
    if (share->trial.has_primitives) {
        share->provider = share_info(share)->providers[share->trial.library];
    }
    plan->traits.widths[device] = trial_width(share, array_bytes);
}

static void plan_leave_cache(struct plan *plan)
{
    if (plan->hh.tbl && plan->catalog->plans) {
        HASH_DELETE(hh, plan->catalog->plans, plan);
        plan->hh.tbl = NULL;
    }
}

static void plan_settle(struct plan *plan)
{
    plan->is_settled = true;
    list_remove(&plan->link);
    // It may go better next time, when there is more memory say. A library stays missing.
    if (plan->failure && plan->failure->code != ERROR_UNSUPPORTED) {
        plan_leave_cache(plan);
    }
    for (struct call *call; (call = list_pop(&plan->waiters, struct call, link));) {
        call_release_task(call);
    }
}

void plan_end_share(struct plan_share *share, const struct error *error)
{
    struct plan *plan = share->plan;
    share->state = error ? SHARE_FAILED : SHARE_READY;
    free(share->trial.steps);
    share->trial.steps = NULL;
    if (!error) {
        plan->devices |= DEVICE_BIT(share->device);
        for (size_t i = 0; i < share->preparation_count; i++) {
            plan->traits.scratch_bytes =
                max_u64(plan->traits.scratch_bytes,
                        share->scratch_bytes + share->preparations[i].workspace_bytes);
        }
        plan->traits.scratch_bytes = max_u64(plan->traits.scratch_bytes, share->scratch_bytes);
    } else if (!plan->failure) {
        plan->failure = allocate_copy(error, sizeof(*error));
    }
    for (unsigned i = 0; i < plan_device_count(plan); i++) {
        if (plan->shares[i].state < SHARE_READY) {
            return;
        }
    }
    plan_settle(plan);
}

static void share_advance(struct plan_share *share)
{
    bool has_kits = true;
    for (size_t i = 0; i < share->kit_count; i++) {
        if (share->kits[i]->failure) {
            plan_end_share(share, share->kits[i]->failure);
            return;
        }
        has_kits &= share->kits[i]->is_ready;
    }
    if (share->provider && !prepare_has_provider(share)) {
        return;
    }
    if (has_kits && share->provider) {
        prepare_share(share);
    } else if (has_kits) {
        plan_end_share(share, NULL);
    }
}

static void plan_advance(struct plan *plan)
{
    for (unsigned i = 0; i < plan_device_count(plan); i++) {
        if (plan->shares[i].state == SHARE_WAITING) {
            share_advance(&plan->shares[i]);
        }
    }
}

void plans_advance(struct catalog *catalog)
{
    list_each_safe(plan, &catalog->unready, struct plan, link) {
        plan_advance(plan);
    }
}

static size_t form_size(const struct form *form)
{
    return offsetof(struct form, arguments) + form->function->slot_count * sizeof(struct argument);
}

// A word at a time, where uthash's own takes bytes.
static unsigned form_hash(const struct form *form)
{
    uint64_t hash = 0;
    for (size_t at = 0; at < form_size(form); at += sizeof(hash)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)form + at, sizeof(word));
        hash = (hash ^ word ^ hash >> 32) * 0x9e3779b97f4a7c15;
    }
    return (unsigned)(hash >> 32);
}

struct plan *plan_acquire(struct catalog *catalog, const struct form *form, struct error *error)
{
    unsigned hash = form_hash(form);
    struct plan *plan = NULL;
    HASH_FIND_BYHASHVALUE(hh, catalog->plans, form, form_size(form), hash, plan);
    if (plan) {
        if (plan->references++ == 0) {
            list_remove(&plan->link);
            catalog->unused_count--;
        }
        return plan;
    }
    struct form checked = *form;
    if (!form->function->planner->check(&checked, error)) {
        return NULL;
    }
    unsigned device_count = catalog->options.sched->engine_count;
    plan = allocate(sizeof(*plan) + device_count * sizeof(struct plan_share));
    plan->catalog = catalog;
    plan->references = 1;
    memcpy(&plan->key, form, sizeof(*form));
    plan->form = checked;
    plan->traits.is_synchronous = form->function->is_synchronous;
    list_init(&plan->waiters);
    list_append(&catalog->unready, &plan->link);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, catalog->plans, &plan->key, form_size(form), hash, plan);
    catalog->plan_count++;
    for (unsigned i = 0; i < device_count; i++) {
        share_begin(plan, i);
    }
    plan_advance(plan);
    return plan;
}

static void plan_destroy(struct plan *plan)
{
    for (unsigned i = 0; i < plan_device_count(plan); i++) {
        struct plan_share *share = &plan->shares[i];
        for (size_t at = 0; at < share->preparation_count; at++) {
            if (share->preparations[at].state) {
                share->provider->release(share->preparations[at].state);
            }
        }
        list_remove(&share->link);
        free(share->preparations);
        free(share->kits);
        free(share->trial.steps);
    }
    plan_leave_cache(plan);
    list_remove(&plan->link);
    plan->catalog->plan_count--;
    free(plan->proofs);
    free(plan->failure);
    free(plan);
}

void plans_trim(struct catalog *catalog)
{
    size_t most = catalog->is_stopping ? 0 : MAX_UNUSED_PLANS;
    for (; catalog->unused_count > most; catalog->unused_count--) {
        plan_destroy(list_pop(&catalog->unused, struct plan, link));
    }
    if (catalog->is_stopping && catalog->plan_count == 0) {
        kits_clear(catalog);
    }
}

void plan_release(struct plan *plan)
{
    struct catalog *catalog = plan->catalog;
    if (--plan->references) {
        return;
    }
    if (plan->is_settled && plan->hh.tbl) {
        list_append(&catalog->unused, &plan->link);
        catalog->unused_count++;
    } else {
        plan_destroy(plan);
    }
    plans_trim(catalog);
}
