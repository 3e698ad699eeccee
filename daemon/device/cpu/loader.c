#include "daemon/device/cpu/loader.h"

#include "base/allocate.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct loaded_program {
    void *library;
    struct loaded_kernel kernels[];
};

// dlopen() answers a name that it has seen with the same library, and descriptors' numbers come
// round again. So each load spells a number of its own into the path, in steps that lead nowhere.
static void path_append_unique(struct buffer *path, int descriptor)
{
    static _Atomic uint64_t load_count;
    buffer_append_string(path, "/proc/self/fd");
    for (uint64_t bits = ++load_count; bits; bits /= 2) {
        buffer_append_string(path, bits % 2 ? "/." : "//");
    }
    buffer_format(path, "/%d", descriptor);
}

static void *library_open(const struct image *image, struct error *error)
{
    void *library = NULL;
    int descriptor = memfd_create("grd-module", MFD_CLOEXEC);
    if (descriptor < 0 ||
        write(descriptor, image->binary, image->binary_size) != (ssize_t)image->binary_size) {
        error_set(error, ERROR_FAILED, "cannot store the module: %s", strerror(errno));
    } else {
        struct buffer path = {0};
        path_append_unique(&path, descriptor);
        // An empty path would open the daemon itself.
        library = path.failed ? NULL : dlopen(buffer_string(&path), RTLD_NOW | RTLD_LOCAL);
        if (path.failed) {
            error_set(error, ERROR_OUT_OF_MEMORY, "no host memory to load the module");
        } else if (!library) {
            error_set(error, ERROR_FAILED, "cannot load the module: %s", dlerror());
        }
        buffer_fini(&path);
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    return library;
}

static bool program_find_kernels(struct program *program, struct error *error)
{
    struct loaded_program *loaded = program->handle;
    for (size_t i = 0; i < program->image->kernel_count; i++) {
        const struct image_kernel *kernel = &program->image->kernels[i];
        loaded->kernels[i].entry = (grd_entry *)dlsym(loaded->library, kernel->symbol);
        if (!loaded->kernels[i].entry) {
            return FAIL(error, ERROR_NOT_FOUND, "the module has no kernel %s", kernel->name);
        }
        program->functions[i] = (struct function){
            .handle = &loaded->kernels[i],
            .max_threads = GRD_MAX_BLOCK_THREADS,
            .max_shared = GRD_MAX_SHARED_BYTES,
        };
    }
    return true;
}

static bool program_find_variables(struct program *program, struct error *error)
{
    const struct loaded_program *loaded = program->handle;
    struct link_map *map = NULL;
    if (dlinfo(loaded->library, RTLD_DI_LINKMAP, &map) != 0) {
        return FAIL(error, ERROR_FAILED, "cannot locate the module: %s", dlerror());
    }
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < program->image->variable_count; i++) {
        const struct image_variable *variable = &program->image->variables[i];
        device_address address = map->l_addr + variable->offset;
        program->variables[i] = address;
        // The scheduler copies into every variable, the const ones too. No code shares their pages.
        uint64_t slack = address % page_size;
        if (mprotect((void *)(address - slack), slack + variable->size, PROT_READ | PROT_WRITE)) {
            return FAIL(error, ERROR_FAILED, "cannot make %s writable: %s", variable->name,
                        strerror(errno));
        }
    }
    return true;
}

bool loader_load(struct program *program, struct error *error)
{
    void *library = library_open(program->image, error);
    if (!library) {
        return false;
    }
    struct loaded_program *loaded =
        allocate(sizeof(*loaded) + program->image->kernel_count * sizeof(*loaded->kernels));
    loaded->library = library;
    program->handle = loaded;
    if (!program_find_kernels(program, error) || !program_find_variables(program, error)) {
        loader_unload(program);
        return false;
    }
    return true;
}

void loader_unload(struct program *program)
{
    struct loaded_program *loaded = program->handle;
    dlclose(loaded->library);
    free(loaded);
    program->handle = NULL;
}
