#include "daemon/compile/cuda/toolkit.h"

#include "base/allocate.h"
#include "daemon/compile/backend.h"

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
