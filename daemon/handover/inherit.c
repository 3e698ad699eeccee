// The new image's end of a handover.
#include "base/allocate.h"
#include "daemon/api/control.h"
#include "daemon/handover/handover.h"
#include "daemon/handover/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

// The listeners, the memory in use and clients' ways of sending depend on these.
static const char *const lasting_settings[] = {
    "socket",  "socket_mode",   "socket_group", "listen",
    "devices", "device_memory", "host_memory",  "max_message",
};

static bool map_state(struct inheritance *inheritance, int descriptor, struct error *error)
{
    struct stat status;
    void *bytes =
        fstat(descriptor, &status) == 0
            ? mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
            : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        return FAIL(error, ERROR_FAILED, "descriptor %d: %s", descriptor, strerror(errno));
    }
    close(descriptor);
    inheritance->bytes = bytes;
    inheritance->size = (size_t)status.st_size;
    return state_open(&inheritance->state, bytes, inheritance->size, error);
}

bool inheritance_open(struct inheritance *inheritance, struct error *error)
{
    *inheritance = (struct inheritance){0};
    const char *number = getenv(STATE_VARIABLE);
    if (!number) {
        return true;
    }
    int descriptor = (int)strtol(number, NULL, 10);
    unsetenv(STATE_VARIABLE);
    // It was named after /proc/self/exe.
    prctl(PR_SET_NAME, "grd");
    const cJSON *first = NULL;
    if (!map_state(inheritance, descriptor, error) ||
        !(first = state_next(&inheritance->state, error)) ||
        !(strcmp(first->string, "daemon") == 0 ||
          FAIL(error, ERROR_FAILED, "its first record is not the daemon's"))) {
        return FAIL_AT(error, "cannot read the state that " STATE_VARIABLE " names: ");
    }
    inheritance->daemon = allocated(cJSON_Duplicate(first, true));
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, json_get(inheritance->daemon, "descriptors")) {
        fcntl((int)item->valuedouble, F_SETFD, FD_CLOEXEC);
    }
    return true;
}

bool inheritance_is_upgrade(const struct inheritance *inheritance)
{
    const char *reason = json_get_string(inheritance->daemon, "reason", "");
    return strcmp(reason, restart_reason_names[RESTART_UPGRADE]) == 0;
}

static void inherit_setting(const struct inheritance *inheritance, struct settings *settings,
                            const char *key, bool was_set)
{
    const cJSON *value = json_get(json_get(inheritance->daemon, "settings"), key);
    struct error error;
    const struct setting *setting = setting_find(key, &error);
    if (!setting || (value && !setting_parse_json(setting, settings, value, &error))) {
        log_warning(LOG_MAIN, "a setting from before the restart is dropped: %s", error.message);
    } else {
        settings->was_set[setting - setting_table] |= was_set;
    }
}

void inherit_settings(const struct inheritance *inheritance, struct settings *settings,
                      bool is_whole)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach(item, json_get(inheritance->daemon, "settings")) {
        bool is_lasting = is_whole;
        for (size_t i = 0; i < COUNT_OF(lasting_settings); i++) {
            is_lasting |= strcmp(item->string, lasting_settings[i]) == 0;
        }
        if (is_lasting) {
            inherit_setting(inheritance, settings, item->string, false);
        }
    }
    cJSON_ArrayForEach(item, json_get(inheritance->daemon, "set")) {
        inherit_setting(inheritance, settings, item->valuestring, true);
    }
}

static void inherit_listener(const cJSON *fields, struct listener *listener)
{
    *listener = (struct listener){
        .descriptor = fields ? (int)field_number(fields, "descriptor") : -1,
        .lock = json_get(fields, "lock") ? (int)field_number(fields, "lock") : -1,
        .path = field_string(fields, "path"),
    };
    snprintf(listener->name, sizeof(listener->name), "%s", json_get_string(fields, "name", ""));
}

const char *inherit_process(const struct inheritance *inheritance, struct parts *parts)
{
    parts->program = field_string(inheritance->daemon, "program");
    inherit_listener(json_get(inheritance->daemon, "local"), &parts->local);
    inherit_listener(json_get(inheritance->daemon, "remote"), &parts->remote);
    parts->credentials = (struct credentials){
        .token = field_string(inheritance->daemon, "token"),
        .admin_token = field_string(inheritance->daemon, "admin_token"),
        .certificate = field_string(inheritance->daemon, "certificate"),
        .key = field_string(inheritance->daemon, "key"),
    };
    parts->admin_group = (gid_t)json_get_unsigned(inheritance->daemon, "admin_group", NO_GROUP);
    return json_get_string(inheritance->daemon, "devices", "");
}

// By now the old image's kernels have stopped, and the ledgers are final.
static device_set find_overrun(const struct loader *loader, const cJSON *ledgers)
{
    device_set overrun = 0;
    const cJSON *ledger = NULL;
    cJSON_ArrayForEach(ledger, ledgers) {
        uint32_t counts[DEVICE_MAX_STREAMS];
        size_t size = 0;
        const char *known = field_bytes(loader, ledger, "counts", &size);
        int descriptor = (int)field_number(ledger, "descriptor");
        if (size > sizeof(counts) || pread(descriptor, counts, size, 0) != (ssize_t)size ||
            memcmp(counts, known, size) != 0) {
            overrun |= DEVICE_BIT(field_number(ledger, "device"));
        }
        close(descriptor);
    }
    return overrun;
}

void inherit_clients(struct inheritance *inheritance, struct parts *parts)
{
    const cJSON *daemon = inheritance->daemon;
    struct api *api = parts->api;
    struct sched *sched = &parts->sched;
    struct loader loader = {.state = &inheritance->state, .api = api, .sched = sched};
    loader.overrun = find_overrun(&loader, json_get(daemon, "ledgers"));
    api->now_ns = sched->now_ns = clock_now_ns();
    api->started_ns = field_time_ns(daemon, "started_us");
    loader_run(&loader);

    api->last_client_number = field_number(daemon, "last_client");
    api->drain_until_ns = field_time_ns(daemon, "drain_until_us");
    for (int i = 0; i < RESTART_REASON_COUNT; i++) {
        api->restarts[i] = item_number(json_get(daemon, "restarts"), i);
    }
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        api->limits_reached[i] += field_number(json_get(daemon, "limits_reached"), limit_names[i]);
    }
    sched->last_number = field_number(daemon, "last_task");
    sched->counts.done = item_number(json_get(daemon, "counts"), 0);
    sched->counts.failed = item_number(json_get(daemon, "counts"), 1);
    sched->counts.faults = item_number(json_get(daemon, "counts"), 2);
    if (inheritance_is_upgrade(inheritance)) {
        control_note_upgrade(api);
    }
    state_close(&inheritance->state);
    cJSON_Delete(inheritance->daemon);
    munmap(inheritance->bytes, inheritance->size);
    *inheritance = (struct inheritance){0};
}
