// A rule grants rights to a file, or to a folder and all below it, however a path leads there. No
// rule can take a right away, so a folder that holds something hidden is granted entry by entry.
#include "daemon/compile/landlock.h"

#include "base/allocate.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// The build's headers may be older than the kernel, so what came after version 1 is spelled out.
struct ruleset_attributes {
    uint64_t file_rights;
    uint64_t network_rights;
    uint64_t scopes;
};

#define RIGHTS_OF_VERSION_1 ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define RIGHT_REFER (1ULL << 13)
#define RIGHT_TRUNCATE (1ULL << 14)
#define RIGHT_DEVICE_IOCTL (1ULL << 15)
#define RIGHTS_TCP 3ULL             // to bind and to connect
#define SCOPES_SOCKETS_SIGNALS 3ULL // abstract Unix sockets, and signals to outsiders

#define RIGHTS_READ \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE)
#define RIGHTS_WRITE (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE)
// No links or pipes: the daemon reads from here, and must not be led elsewhere or kept waiting.
#define RIGHTS_WORKSPACE                                                        \
    (RIGHTS_WRITE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_MAKE_DIR | \
     LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE)

struct ruleset {
    int descriptor;
    uint64_t known_rights;
    const struct paths *hidden;
};

int landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return version > 0 ? (int)version : 0;
}

// What cannot be opened needs no rule.
static bool ruleset_grant(const struct ruleset *ruleset, const char *path, uint64_t rights)
{
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0) {
        return true;
    }
    struct stat status;
    if (fstat(file, &status) == 0 && !S_ISDIR(status.st_mode)) {
        rights &= RIGHTS_WRITE | LANDLOCK_ACCESS_FS_EXECUTE;
    }
    struct landlock_path_beneath_attr rule = {.allowed_access = rights & ruleset->known_rights,
                                              .parent_fd = file};
    bool is_added = rule.allowed_access == 0 || syscall(SYS_landlock_add_rule, ruleset->descriptor,
                                                        LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    int cause = errno;
    close(file);
    errno = cause;
    return is_added;
}

static bool ruleset_grant_reading(const struct ruleset *ruleset, const char *path);

// A link needs no rule: where it leads decides.
static bool ruleset_grant_entries(const struct ruleset *ruleset, const char *path)
{
    DIR *folder = opendir(path);
    if (!folder) {
        return true;
    }
    bool is_granted = ruleset_grant(ruleset, path, LANDLOCK_ACCESS_FS_READ_DIR);
    for (struct dirent *entry; is_granted && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) {
            continue;
        }
        char *inner = allocate_format("%s/%s", strcmp(path, "/") == 0 ? "" : path, entry->d_name);
        struct stat status;
        if (lstat(inner, &status) == 0 && !S_ISLNK(status.st_mode)) {
            is_granted = ruleset_grant_reading(ruleset, inner);
        }
        free(inner);
    }
    closedir(folder);
    return is_granted;
}

// `path` is resolved. It may itself lie in a hidden folder, as a toolkit in /tmp does.
static bool ruleset_grant_reading(const struct ruleset *ruleset, const char *path)
{
    bool holds_hidden = false;
    for (size_t index = 0; index < ruleset->hidden->count; index++) {
        if (strcmp(ruleset->hidden->items[index], path) == 0) {
            return true;
        }
        holds_hidden = holds_hidden || path_is_inside(ruleset->hidden->items[index], path);
    }
    return holds_hidden ? ruleset_grant_entries(ruleset, path)
                        : ruleset_grant(ruleset, path, RIGHTS_READ);
}

bool landlock_restrict(const struct confinement *confinement)
{
    int version = landlock_version();
    struct ruleset_attributes attributes = {
        .file_rights = RIGHTS_OF_VERSION_1 | (version >= 2 ? RIGHT_REFER : 0) |
                       (version >= 3 ? RIGHT_TRUNCATE : 0) |
                       (version >= 5 ? RIGHT_DEVICE_IOCTL : 0),
        .network_rights = version >= 4 ? RIGHTS_TCP : 0,
        .scopes = version >= 6 ? SCOPES_SOCKETS_SIGNALS : 0,
    };
    // An older kernel accepts the longer struct while the members that it lacks are zero.
    struct ruleset ruleset = {
        .descriptor = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0),
        .known_rights = attributes.file_rights,
        .hidden = &confinement->hidden,
    };
    if (ruleset.descriptor < 0) {
        return false;
    }
    bool is_done = ruleset_grant(&ruleset, confinement->workspace, RIGHTS_WORKSPACE) &&
                   ruleset_grant(&ruleset, "/dev/null", RIGHTS_WRITE);
    for (size_t index = 0; is_done && index < confinement->readable.count; index++) {
        char *path = realpath(confinement->readable.items[index], NULL);
        is_done = !path || ruleset_grant_reading(&ruleset, path);
        free(path);
    }
    is_done = is_done && syscall(SYS_landlock_restrict_self, ruleset.descriptor, 0) == 0;
    int cause = errno;
    close(ruleset.descriptor);
    errno = cause;
    return is_done;
}
