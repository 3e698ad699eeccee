// Shared objects belong to the process, so the record of which have been loaded does too.
#include "daemon/device/provider.h"

#include "base/allocate.h"
#include "daemon/log.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

// One for each library on each kind of device.
#define MAX_PROVIDERS (2 * LIBRARY_COUNT)

struct record {
    const struct provider *provider;
    enum provider_state state;
    bool is_loading;
    // Neither changes once the state has.
    char version[PROVIDER_VERSION_SIZE];
    struct error error;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t load_ended = PTHREAD_COND_INITIALIZER;
static struct record records[MAX_PROVIDERS];

// With the lock.
static struct record *record_of(const struct provider *provider)
{
    size_t index = 0;
    while (records[index].provider && records[index].provider != provider) {
        index++;
        assert(index < COUNT_OF(records));
    }
    // A load reads it without the lock.
    if (!records[index].provider) {
        records[index].provider = provider;
    }
    return &records[index];
}

static enum provider_state record_load(struct record *record, const char *cuda_home)
{
    const struct provider *provider = record->provider;
    if (provider->load(cuda_home, record->version, &record->error)) {
        log_info(LOG_DEVICE, "loaded %s %s", provider->name, record->version);
        return PROVIDER_LOADED;
    }
    record->error.code = ERROR_UNSUPPORTED;
    error_prefix(&record->error, "%s is not available: ", provider->name);
    log_info(LOG_DEVICE, "%s", record->error.message);
    return PROVIDER_MISSING;
}

bool provider_load(const struct provider *provider, const char *cuda_home, struct error *error)
{
    pthread_mutex_lock(&lock);
    struct record *record = record_of(provider);
    while (record->is_loading) {
        pthread_cond_wait(&load_ended, &lock);
    }
    enum provider_state state = record->state;
    if (state == PROVIDER_UNTRIED) {
        record->is_loading = true;
        pthread_mutex_unlock(&lock);
        state = record_load(record, cuda_home);
        pthread_mutex_lock(&lock);
        record->state = state;
        record->is_loading = false;
        pthread_cond_broadcast(&load_ended);
    }
    pthread_mutex_unlock(&lock);
    if (state == PROVIDER_MISSING) {
        *error = record->error;
    }
    return state == PROVIDER_LOADED;
}

enum provider_state provider_state(const struct provider *provider, const char **detail)
{
    pthread_mutex_lock(&lock);
    const struct record *record = record_of(provider);
    enum provider_state state = record->state;
    pthread_mutex_unlock(&lock);
    *detail = state == PROVIDER_LOADED    ? record->version
              : state == PROVIDER_MISSING ? record->error.message
                                          : "";
    return state;
}

static void *open_shared_object(const char *cuda_home, const char *file)
{
    char *path = cuda_home ? allocate_format("%s/lib64/%s", cuda_home, file) : NULL;
    void *handle = dlopen(path && access(path, F_OK) == 0 ? path : file, RTLD_NOW | RTLD_LOCAL);
    free(path);
    return handle;
}

bool provider_bind(const char *cuda_home, const char *file, const struct provider_symbol *symbols,
                   size_t count, struct error *error)
{
    void *handle = open_shared_object(cuda_home, file);
    if (!handle) {
        return FAIL(error, ERROR_UNSUPPORTED, "%s", dlerror());
    }
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(handle, symbols[i].name);
        if (!address) {
            return FAIL(error, ERROR_UNSUPPORTED, "%s has no function %s", file, symbols[i].name);
        }
        memcpy(symbols[i].pointer, &address, sizeof(address));
    }
    return true;
}
