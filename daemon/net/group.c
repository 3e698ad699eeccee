#include "daemon/net/group.h"

#include <grp.h>
#include <stdlib.h>
#include <string.h>

bool group_find(const char *key, const char *text, gid_t *group, struct error *error)
{
    if (!text[strspn(text, "0123456789")]) {
        uint64_t number = strtoull(text, NULL, 10);
        *group = text[0] ? (gid_t)number : NO_GROUP;
        return number < NO_GROUP ||
               FAIL(error, ERROR_BAD_REQUEST, "%s: %.64s is too large for a group", key, text);
    }
    const struct group *entry = getgrnam(text);
    *group = entry ? entry->gr_gid : NO_GROUP;
    return entry || FAIL(error, ERROR_NOT_FOUND, "%s: there is no group \"%.64s\"", key, text);
}
