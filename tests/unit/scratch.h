// A temporary file for each test, whose state is its path. The file is not there at first.
#pragma once

#include "base/allocate.h"
#include "tests/unit/unit.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_set_up, scratch_tear_down)

static inline int scratch_set_up(void **state)
{
    char folder[] = "/tmp/grd-test-XXXXXX";
    if (!mkdtemp(folder)) {
        return -1;
    }
    *state = allocate_format("%s/file", folder);
    return 0;
}

static inline int scratch_tear_down(void **state)
{
    unlink(*state);
    int result = rmdir(dirname(*state));
    free(*state);
    return result;
}

static inline void scratch_write(const char *path, const void *bytes, size_t size)
{
    FILE *file = allocated(fopen(path, "we"));
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}
