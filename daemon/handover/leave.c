// The old image's end of a handover.
#include "base/reserve.h"
#include "daemon/handover/handover.h"
#include "daemon/handover/saver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void save_settings(struct saver *saver, const struct settings *settings)
{
    struct buffer *out = &saver->line;
    json_begin_object(out, "settings");
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        setting_put(setting, settings, out, setting->key);
    }
    json_end_object(out);
    json_begin_array(out, "set");
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        if (settings->was_set[setting - setting_table]) {
            json_put_string(out, NULL, setting->key);
        }
    }
    json_end_array(out);
}

static void save_listener(struct saver *saver, const char *key, const struct listener *listener)
{
    if (listener->descriptor < 0) {
        return;
    }
    json_begin_object(&saver->line, key);
    save_descriptor(saver, "descriptor", listener->descriptor);
    json_put_string(&saver->line, "name", listener->name);
    if (listener->path) {
        json_put_string(&saver->line, "path", listener->path);
        save_descriptor(saver, "lock", listener->lock);
    }
    json_end_object(&saver->line);
}

static void save_trust(struct saver *saver, const struct parts *parts)
{
    const struct credentials *credentials = &parts->credentials;
    const char *const fields[][2] = {
        {"token", credentials->token},
        {"admin_token", credentials->admin_token},
        {"certificate", credentials->certificate},
        {"key", credentials->key},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i][1]) {
            json_put_string(&saver->line, fields[i][0], fields[i][1]);
        }
    }
    if (parts->admin_group != NO_GROUP) {
        json_put_unsigned(&saver->line, "admin_group", parts->admin_group);
    }
}

static void save_devices(struct saver *saver, struct parts *parts,
                         const struct halt_report *const *reports)
{
    struct buffer *out = &saver->line;
    json_put_string(out, "devices", buffer_string(&parts->devices.names));
    json_begin_array(out, "ledgers");
    for (unsigned i = 0; i < parts->devices.count; i++) {
        if (reports[i] && reports[i]->ledger >= 0) {
            json_begin_object(out, NULL);
            json_put_unsigned(out, "device", i);
            save_descriptor(saver, "descriptor", reports[i]->ledger);
            save_bytes(saver, "counts", reports[i]->progress, sizeof(reports[i]->progress));
            json_end_object(out);
        }
    }
    json_end_array(out);
}

static const int *descriptors_of(const struct saver *saver, size_t *count)
{
    *count = saver->descriptors.size / sizeof(int);
    return (const int *)(void *)saver->descriptors.data;
}

static void save_daemon(struct saver *saver, struct parts *parts, enum restart_reason reason,
                        const struct halt_report *const *reports)
{
    const struct api *api = parts->api;
    const struct task_counts *counts = &parts->sched.counts;
    struct buffer *out = saver_begin(saver, "daemon");
    json_put_string(out, "reason", restart_reason_names[reason]);
    json_put_string(out, "program", parts->program);
    save_settings(saver, parts->settings);
    save_devices(saver, parts, reports);
    save_listener(saver, "local", &parts->local);
    save_listener(saver, "remote", &parts->remote);
    save_trust(saver, parts);
    save_time(saver, "started_us", api->started_ns);
    json_put_unsigned(out, "last_client", api->last_client_number);
    json_put_unsigned(out, "last_task", parts->sched.last_number);
    save_three(saver, "counts", counts->done, counts->failed, counts->faults);
    save_three(saver, "restarts", api->restarts[RESTART_FAULT], api->restarts[RESTART_TIMEOUT],
               api->restarts[RESTART_UPGRADE]);
    limits_put(out, "limits_reached", api->limits_reached, LIMIT_COUNT);
    if (api->drain_until_ns) {
        save_time(saver, "drain_until_us", api->drain_until_ns);
    }
    size_t count = 0;
    const int *descriptors = descriptors_of(saver, &count);
    json_begin_array(out, "descriptors");
    for (size_t i = 0; i < count; i++) {
        json_put_unsigned(out, NULL, (uint64_t)descriptors[i]);
    }
    json_end_array(out);
    saver_end(saver, NULL);
}

// On failure errno says why.
static bool write_state(const struct saver *saver, int descriptor)
{
    if (saver->text.failed || saver->data.failed || saver->descriptors.failed) {
        errno = ENOMEM;
        return false;
    }
    struct state_header header = state_make_header(&saver->text, &saver->data);
    FILE *file = fdopen(descriptor, "w");
    return file && fwrite(&header, sizeof(header), 1, file) &&
           fwrite(saver->text.data, 1, saver->text.size, file) == saver->text.size &&
           (!saver->data.size || fwrite(saver->data.data, saver->data.size, 1, file)) &&
           fflush(file) == 0;
}

void handover_leave(struct parts *parts, enum restart_reason reason,
                    const struct halt_report *const *reports)
{
    // Before any descriptor can be inherited.
    compiler_abort(parts->compiler);

    // The state may need all that there is.
    while (reserve_spend()) {
    }

    // The first record lists the descriptors of all the others, so it is made last.
    struct saver saver = {.record_count = 1};
    save_api(&saver, parts->api);
    struct buffer others = saver.text;
    saver.text = (struct buffer){.failed = others.failed};
    save_daemon(&saver, parts, reason, reports);
    buffer_append(&saver.text, others.data, others.size);
    buffer_fini(&others);

    int state = parts->state_file;
    fcntl(state, F_SETFD, 0);
    size_t count = 0;
    const int *descriptors = descriptors_of(&saver, &count);
    for (size_t i = 0; i < count; i++) {
        fcntl(descriptors[i], F_SETFD, 0);
    }
    char number[16];
    snprintf(number, sizeof(number), "%d", state);
    if (write_state(&saver, state) && setenv(STATE_VARIABLE, number, true) == 0) {
        if (reason == RESTART_UPGRADE) {
            execv(parts->program, parts->arguments);
            log_error(LOG_MAIN, "cannot run %s, so this program goes on: %s", parts->program,
                      strerror(errno));
        }
        // The file may have been replaced by one that nobody has checked.
        execv("/proc/self/exe", parts->arguments);
    }
    log_error(LOG_MAIN, "cannot restart: %s", strerror(errno));
    _exit(EXIT_FAILURE);
}
