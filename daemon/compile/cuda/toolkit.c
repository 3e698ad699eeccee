#include "daemon/compile/cuda/toolkit.h"

#include "base/allocate.h"
#include "daemon/compile/backend.h"

#include <dirent.h>
#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

// NVRTC's version is in the name of its companion, which spares the daemon from mapping 100 MB of
// compiler in order to ask.
static char *toolkit_version(const char *cuda_home)
{
    char *pattern = allocate_format("%s/lib64/libnvrtc-builtins.so.*.*", cuda_home);
    char *version = NULL;
    glob_t found;
    if (glob(pattern, 0, NULL, &found) == 0) {
        version = allocate_string(strstr(strrchr(found.gl_pathv[0], '/'), ".so.") + strlen(".so."));
    }
    globfree(&found);
    free(pattern);
    return version;
}

// The companion alone is named by the whole version, the others by its first number.
static char *toolkit_path(const char *cuda_home, const char *library, const char *version)
{
    size_t length = strstr(library, "builtins") ? strlen(version) : strcspn(version, ".");
    return allocate_format("%s/lib64/lib%s.so.%.*s", cuda_home, library, (int)length, version);
}

char *backend_identify_cuda(const char *cuda_home, struct buffer *identity)
{
    char *version = toolkit_version(cuda_home);
    if (version) {
        // An update may keep the version.
        char *path = toolkit_path(cuda_home, "nvrtc", version);
        struct stat status = {0};
        stat(path, &status);
        buffer_format(identity, "%s %s %lld %lld", path, version, (long long)status.st_size,
                      (long long)status.st_mtime);
        free(path);
    }
    return version;
}

bool toolkit_load(const char *cuda_home, const char *library,
                  const struct toolkit_function *functions, size_t count, struct error *error)
{
    char *version = toolkit_version(cuda_home);
    if (!version) {
        return FAIL(error, ERROR_UNSUPPORTED,
                    "no NVRTC in %s/lib64: set cuda_home to the CUDA Toolkit's folder", cuda_home);
    }
    char *path = toolkit_path(cuda_home, library, version);
    void *handle = dlopen(path, RTLD_LAZY);
    free(path);
    free(version);
    if (!handle) {
        return FAIL(error, ERROR_UNSUPPORTED, "cannot load %s", dlerror());
    }
    for (size_t index = 0; index < count; index++) {
        void *address = dlsym(handle, functions[index].name);
        if (!address) {
            return FAIL(error, ERROR_UNSUPPORTED, "the CUDA Toolkit is too old: %s", dlerror());
        }
        memcpy(functions[index].pointer, &address, sizeof(address));
    }
    return true;
}

// Some package managers make a toolkit of links into their store. The usual one has none at the
// top, and is searched no deeper.
static void add_links(struct paths *readable, const char *path, bool is_inner)
{
    DIR *folder = opendir(path);
    if (!folder) {
        return;
    }
    size_t count_before = readable->count;
    struct paths inner = {0};
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type == DT_LNK || (entry->d_type == DT_UNKNOWN && *entry->d_name != '.')) {
            paths_add(readable, "%s/%s", path, entry->d_name);
        } else if (entry->d_type == DT_DIR && *entry->d_name != '.') {
            paths_add(&inner, "%s/%s", path, entry->d_name);
        }
    }
    closedir(folder);
    bool goes_deeper = is_inner || readable->count > count_before;
    for (size_t index = 0; goes_deeper && index < inner.count; index++) {
        add_links(readable, inner.items[index], true);
    }
    paths_fini(&inner);
}

// The compilers are loaded now, so it does not matter where they and their own libraries lie. Once
// confined they need only headers, and cannot load the driver.
void backend_prepare_cuda(const struct backend_job *job, struct paths *readable)
{
    if (job->recipe->kind == RECIPE_CUBIN) {
        return;
    }
    struct error ignored; // the build will report it
    toolkit_load(job->cuda_home, "nvrtc-builtins", NULL, 0, &ignored);
    toolkit_load(job->cuda_home, "nvrtc", NULL, 0, &ignored);
    if (job->recipe->kind == RECIPE_PTX) {
        toolkit_load(job->cuda_home, "nvJitLink", NULL, 0, &ignored);
    }
    // The names in lib64 give the version.
    paths_add(readable, "%s/lib64", job->cuda_home);
    char *include = allocate_format("%s/include", job->cuda_home);
    paths_add(readable, "%s", include);
    paths_add(readable, "%s/cccl", include);
    add_links(readable, include, false);
    free(include);
}
