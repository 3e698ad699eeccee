#include "protocol/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void address_user_socket(char *path, size_t size)
{
    const char *folder = getenv("XDG_RUNTIME_DIR");
    if (folder && folder[0]) {
        snprintf(path, size, "%s/grd.sock", folder);
    } else {
        snprintf(path, size, "/tmp/grd-%u/grd.sock", (unsigned)geteuid());
    }
}
