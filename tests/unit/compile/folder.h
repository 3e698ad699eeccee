// A temporary folder for each test.
#pragma once

#include "base/allocate.h"
#include "daemon/compile/files.h"
#include "tests/unit/unit.h"

#include <glob.h>
#include <stdlib.h>

// The test's state is the folder's path.
#define folder_test(test) cmocka_unit_test_setup_teardown(test, folder_set_up, folder_tear_down)

static inline int folder_set_up(void **state)
{
    *state = allocate_string("/tmp/grd-test-XXXXXX");
    return mkdtemp(*state) ? 0 : -1;
}

static inline int folder_tear_down(void **state)
{
    bool is_removed = folder_remove(*state);
    free(*state);
    return is_removed ? 0 : -1;
}

// How many paths in the folder match. `first`, unless NULL, gets one of them to free.
static inline size_t folder_match(const char *folder, const char *pattern, char **first)
{
    char *path = allocate_format("%s/%s", folder, pattern);
    glob_t found;
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (first) {
        *first = allocate_string(count ? found.gl_pathv[0] : "");
    }
    globfree(&found);
    free(path);
    return count;
}
