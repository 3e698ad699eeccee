#include "daemon/bandwidth/bandwidth.h"

#include "base/allocate.h"
#include "daemon/bandwidth/measure.h"
#include "daemon/compile/digest.h"
#include "daemon/compile/files.h"
#include "daemon/log.h"

#include <errno.h>
#include <stdlib.h>

// The name stands for the devices, their order and which of them are peers.
static char *cache_path(const struct sched *sched, const char *cache_dir)
{
    struct digest key = {0};
    for (unsigned i = 0; i < sched->engine_count; i++) {
        const struct device_info *info = &sched->engines[i].device->info;
        char *identity = allocate_format("%s\n%s\n%ju\n%u\n", info->name, info->uuid,
                                         info->memory_bytes, sched->links.peers[i]);
        key = digest_of(&key, identity, strlen(identity));
        free(identity);
    }
    uint64_t number = 0;
    memcpy(&number, key.bytes, sizeof(number));
    return allocate_format("%s/bandwidth-%016jx.csv", cache_dir, number);
}

static void store(const struct matrix *matrix, const char *path)
{
    struct buffer text = {0};
    matrix_format(matrix, &text);
    if (text.failed || !file_write(path, text.data, text.size)) {
        log_warning(LOG_DEVICE, "cannot write %s: %s", path, strerror(errno));
    } else {
        log_info(LOG_DEVICE, "their rates are kept in %s", path);
    }
    buffer_fini(&text);
}

// `path` is NULL if there is no cache.
static void find_rates(struct sched *sched, const char *path, bool may_measure,
                       struct matrix *matrix)
{
    struct error error;
    if (path && matrix_read(matrix, path, &error)) {
        return;
    }
    if (path && error.code != ERROR_NOT_FOUND) {
        log_warning(LOG_DEVICE, "%s", error.message);
    }
    if (!may_measure) {
        log_warning(LOG_DEVICE, "the links' measured rates are not in the cache, and are guessed");
    } else if (!measure_links(sched, matrix, &error)) {
        log_warning(LOG_DEVICE, "cannot measure the links, so their rates are guessed: %s",
                    error.message);
    } else {
        log_info(LOG_DEVICE, "measured the links between %u devices and the host", matrix->host);
        if (path) {
            store(matrix, path);
        }
    }
}

bool bandwidth_start(struct bandwidth *bandwidth, struct sched *sched,
                     const struct settings *settings, bool is_restart, struct error *error)
{
    struct links *links = &sched->links;
    struct matrix *measured = &bandwidth->measured;
    *bandwidth = (struct bandwidth){.links = links, .measured.host = links->host};
    // With one device there is nothing to choose.
    if (sched->engine_count > 1) {
        bool has_cache = settings->cache_size && settings->cache_dir[0];
        char *path = has_cache ? cache_path(sched, settings->cache_dir) : NULL;
        find_rates(sched, path, !is_restart, measured);
        free(path);
    }
    for (unsigned from = 0; from <= links->host; from++) {
        for (unsigned to = 0; to <= links->host; to++) {
            double *rate = &measured->rates[from][to];
            links->rates[from][to] = *rate = *rate > 0 ? *rate : links->rates[from][to];
        }
    }
    bool is_loaded = bandwidth_load(bandwidth, settings->bandwidth_matrix, error);
    if (!is_loaded && is_restart) {
        log_error(LOG_DEVICE, "%s; the measured rates hold instead", error->message);
    }
    return is_loaded || is_restart;
}

bool bandwidth_load(struct bandwidth *bandwidth, const char *path, struct error *error)
{
    struct matrix matrix = bandwidth->measured;
    if (path[0] && !matrix_read(&matrix, path, error)) {
        return FAIL_AT(error, "bandwidth_matrix: ");
    }
    memcpy(bandwidth->links->rates, matrix.rates, sizeof(matrix.rates));
    return true;
}
