#include "daemon/api/build.h"

#include "base/text.h"

#include <stdlib.h>

// All that it points at is the module's, but for the lists.
static struct recipe recipe_of(const struct module *module)
{
    const cJSON *options = json_get(module->request, "options");
    const cJSON *headers = json_get(module->request, "headers");
    const char *source = json_get_string(module->request, "source", NULL);
    const char *text = source ? source : json_get_string(module->request, "ptx", NULL);
    const char **words =
        allocate_array(module->kernel_count + (size_t)cJSON_GetArraySize(options), sizeof(*words));
    struct recipe_header *files =
        allocate_array((size_t)cJSON_GetArraySize(headers), sizeof(*files));
    struct recipe recipe = {
        .kind = source ? RECIPE_SOURCE
                : text ? RECIPE_PTX
                       : RECIPE_CUBIN,
        .code = text ? text_skip_mark(text) : module->payload.data,
        .architecture = architecture_of(module->client->entity.sched, 0),
        .kernels = words,
        .options = words + module->kernel_count,
        .headers = files,
    };
    recipe.code_size = text ? strlen(recipe.code) : module->payload.size;
    for (; recipe.kernel_count < module->kernel_count; recipe.kernel_count++) {
        words[recipe.kernel_count] = module->kernels[recipe.kernel_count].signature.symbol;
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, options) {
        words[recipe.kernel_count + recipe.option_count++] = item->valuestring;
    }
    cJSON_ArrayForEach(item, headers) {
        files[recipe.header_count++] =
            (struct recipe_header){item->string, text_skip_mark(item->valuestring)};
    }
    return recipe;
}

static void recipe_free_lists(const struct recipe *recipe)
{
    free((void *)recipe->kernels);
    free((void *)recipe->headers);
}

static void start(struct module *module)
{
    const struct api_options *api = &module->client->api->options;
    struct recipe recipe = recipe_of(module);
    for (unsigned i = 0; i < api->sched->engine_count; i++) {
        if (target_of(api->sched, i) == i) {
            struct target *target = &module->targets[i];
            recipe.architecture = architecture_of(api->sched, i);
            target->module = module;
            target->build = compiler_build(api->compiler, &recipe, module_note_built, target);
        }
    }
    recipe_free_lists(&recipe);
    module->is_building = true;
    module->client->owner->build_count++;
}

// In company a user leaves a compiler free. Alone it gets more than there are, so that modules
// which are in the cache pass those which compile.
static bool has_room(const struct user *user)
{
    uint64_t compilers = user->api->options.settings->max_compilers;
    return user->build_count < (user_has_company(user) ? max_u64(compilers - 1, 1) : 2 * compilers);
}

bool builds_request(struct module *module, struct error *error)
{
    struct user *user = module->client->owner;
    struct recipe recipe = recipe_of(module);
    bool is_valid = recipe_check(&recipe, error);
    recipe_free_lists(&recipe);
    if (is_valid && list_is_empty(&user->unbuilt) && has_room(user)) {
        start(module);
    } else if (is_valid) {
        list_append(&user->unbuilt, &module->in_unbuilt);
    }
    return is_valid;
}

void builds_end(struct module *module)
{
    list_remove(&module->in_unbuilt);
    if (module->is_building) {
        module->is_building = false;
        module->client->owner->build_count--;
        module->client->api->may_start_builds = true;
    }
}

void builds_start_waiting(struct api *api)
{
    for (struct user *user = api->users; user && api->may_start_builds; user = user->hh.next) {
        while (!list_is_empty(&user->unbuilt) && has_room(user)) {
            start(list_pop(&user->unbuilt, struct module, in_unbuilt));
        }
    }
    api->may_start_builds = false;
}
