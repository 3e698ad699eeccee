// The paths whose defaults depend on who runs the daemon.
#include "base/allocate.h"
#include "daemon/settings/settings.h"
#include "protocol/address.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void replace(char **setting, char *value)
{
    free(*setting);
    *setting = value;
}

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && value[0] ? value : otherwise;
}

static bool choose_socket(struct settings *settings, struct error *error)
{
    char path[PATH_MAX];
    address_user_socket(path, sizeof(path));
    replace(&settings->socket, allocate_string(path));
    // The folder may be in /tmp, where anybody could have made it first.
    const char *folder = dirname(path);
    struct stat status;
    mkdir(folder, 0700);
    return (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid()) ||
           FAIL(error, ERROR_FAILED, "%.300s is not a folder of this user's; give --socket",
                folder);
}

bool settings_choose_paths(struct settings *settings, struct error *error)
{
    if (!settings->socket[0] && !choose_socket(settings, error)) {
        return false;
    }
    if (!settings->token_file[0]) {
        replace(&settings->token_file, allocate_format("%s.token", settings->socket));
    }
    if (!settings->cuda_home[0]) {
        replace(&settings->cuda_home, allocate_string(variable_or("CUDA_HOME", "/usr/local/cuda")));
    }
    const char *cache_home = variable_or("XDG_CACHE_HOME", NULL);
    const char *home = variable_or("HOME", NULL);
    if (!settings->cache_dir[0] && (cache_home || home)) {
        replace(&settings->cache_dir, cache_home ? allocate_format("%s/grd", cache_home)
                                                 : allocate_format("%s/.cache/grd", home));
    }
    return true;
}
