// Which files the host's compiler needs. GCC is asked where it is installed, which sees through
// links and wrapper scripts. Of that prefix only the folders for programs, libraries and headers
// are taken: a prefix also has etc and var, and may be somebody's home.
#include "daemon/compile/backend.h"

#include "base/allocate.h"
#include "daemon/compile/host_process.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#define INSTALL_LABEL "install: "

// Wherever a compiler lies, it may use the system's loader, shell, binutils and C library.
static const char *const system_paths[] = {
    "/bin",     "/lib",       "/lib64",           "/usr/bin",           "/usr/include",
    "/usr/lib", "/usr/lib64", "/usr/libexec/gcc", "/usr/local/include", "/etc/ld.so.cache",
};

static const char *const prefix_folders[] = {"bin", "include", "lib", "lib64", "libexec/gcc"};

// The file that running `name` would start, with links followed, or NULL. The caller frees it.
static char *program_find(const char *name)
{
    if (strchr(name, '/')) {
        return realpath(name, NULL);
    }
    char *found = NULL;
    for (const char *rest = host_search_path(); *rest && !found; rest += strspn(rest, ":")) {
        int length = (int)strcspn(rest, ":");
        char *path = allocate_format("%.*s/%s", length, rest, name);
        found = *path == '/' && access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
        free(path);
        rest += length;
    }
    return found;
}

static void add_program(struct paths *readable, const char *name, bool with_libraries)
{
    char *program = program_find(name);
    if (program) {
        paths_add(readable, "%s", program);
    }
    if (program && with_libraries) {
        const char *folder = dirname(program);
        paths_add(readable, "%s/../lib", folder);
        paths_add(readable, "%s/../lib64", folder);
    }
    free(program);
}

// `install` is PREFIX/lib/gcc/TARGET/VERSION. PREFIX/TARGET has a conda compiler's system root.
static void add_installation(struct paths *readable, const char *install)
{
    char *path = realpath(install, NULL);
    if (!path) {
        return;
    }
    paths_add(readable, "%s", path);
    char *rest = dirname(path);
    const char *target = strrchr(rest, '/') + 1;
    char *prefix = allocate_format("%s/../../..", rest);
    if (target - rest >= 5 && strncmp(target - 5, "/gcc/", 5) == 0) {
        paths_add(readable, "%s/%s", prefix, target);
        for (size_t index = 0; index < COUNT_OF(prefix_folders); index++) {
            paths_add(readable, "%s/%s", prefix, prefix_folders[index]);
        }
    }
    free(prefix);
    free(path);
}

void backend_prepare_host(const struct backend_job *job, struct paths *readable)
{
    for (size_t index = 0; index < COUNT_OF(system_paths); index++) {
        paths_add(readable, "%s", system_paths[index]);
    }
    add_program(readable, job->host_compiler, false);
    // GCC looks for these on the search path, unless it has its own.
    add_program(readable, "as", true);
    add_program(readable, "ld", true);

    struct host_command command = {0};
    host_command_add_all(&command,
                         (const char *[]){job->host_compiler, "-print-search-dirs", NULL});
    struct buffer answer = {0};
    struct error ignored; // the build will report it
    host_command_run(&command, job->scratch_dir, &answer, &ignored);
    const char *line = strstr(buffer_string(&answer), INSTALL_LABEL);
    if (line) {
        line += strlen(INSTALL_LABEL);
        char *install = allocate_format("%.*s", (int)strcspn(line, "\n"), line);
        add_installation(readable, install);
        free(install);
    }
    buffer_fini(&answer);
}
