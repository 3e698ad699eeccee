#include "daemon/compile/files.h"

#include "base/allocate.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool folders_make_above(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool exists = mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists) {
            return false;
        }
    }
    return true;
}

static bool write_and_close(int file, const char *data, size_t size)
{
    ssize_t count = 0;
    while (size > 0 && (count = TEMP_FAILURE_RETRY(write(file, data, size))) > 0) {
        data += count;
        size -= (size_t)count;
    }
    return close(file) == 0 && size == 0;
}

bool file_write(const char *path, const void *data, size_t size)
{
    char *temporary = allocate_format("%s.XXXXXX", path);
    int file = folders_make_above(temporary) ? mkostemp(temporary, O_CLOEXEC) : -1;
    bool is_written =
        file >= 0 && write_and_close(file, data, size) && rename(temporary, path) == 0;
    int cause = errno;
    if (file >= 0 && !is_written) {
        unlink(temporary);
    }
    free(temporary);
    errno = cause;
    return is_written;
}

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

bool folder_remove(const char *path)
{
    const int max_open_folders = 8;
    return nftw(path, entry_remove, max_open_folders, FTW_DEPTH | FTW_PHYS) == 0;
}
