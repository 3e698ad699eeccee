// The flat format and both caches.
#include "daemon/compile/archive.h"
#include "daemon/compile/disk_cache.h"
#include "daemon/compile/memory_cache.h"
#include "daemon/log.h"
#include "tests/unit/compile/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

static struct digest key_of(const char *name)
{
    return digest_of(NULL, name, strlen(name));
}

static struct image *image_of(size_t size)
{
    struct image *image = image_create();
    image->binary = memset(allocate(size), 'b', size);
    image->binary_size = size;
    image->log = allocate_string("a warning");
    struct parameter parameter = {
        .kind = PARAMETER_POINTER, .size = 8, .dtype = DTYPE_INT16, .lanes = 4, .is_const = true};
    struct image_kernel kernel = {allocate_string("k"), allocate_string("_Z1k"), true, 1,
                                  allocate_copy(&parameter, sizeof(parameter))};
    struct image_variable variable = {allocate_string("v"), allocate_string("_Z1v"), 12, 64, true};
    image->kernel_count = image->variable_count = 1;
    image->kernels = allocate_copy(&kernel, sizeof(kernel));
    image->variables = allocate_copy(&variable, sizeof(variable));
    return image;
}

static void store(const struct disk_cache *cache, const char *name, size_t size)
{
    struct digest key = key_of(name);
    struct image *image = image_of(size);
    disk_cache_store(cache, &key, image);
    image_release(image);
}

static bool is_stored(const struct disk_cache *cache, const char *name)
{
    struct digest key = key_of(name);
    struct image *image = disk_cache_load(cache, &key);
    bool is_found = image != NULL;
    image_release(image);
    return is_found;
}

static void test_an_archive_is_whole_or_nothing(void **state)
{
    (void)state;
    struct build_outcome outcome = {.image = image_of(5)};
    struct buffer bytes = {0};
    archive_write_outcome(&bytes, &outcome);
    build_outcome_fini(&outcome);
    for (size_t size = 0; size < bytes.size; size++) {
        char *exact = allocate_copy(bytes.data, size);
        assert_false(archive_read_outcome(exact, size, &outcome));
        free(exact);
    }
    assert_true(archive_read_outcome(bytes.data, bytes.size, &outcome));
    const struct image *image = outcome.image;
    assert_memory_equal(image->binary, "bbbbb", 5);
    assert_string_equal(image->log, "a warning");
    assert_string_equal(image->kernels[0].symbol, "_Z1k");
    assert_string_equal(parameter_describe(image->kernels[0].parameters).text, "const short4*");
    assert_int_equal(image->variables[0].offset, 64);
    assert_true(image->variables[0].is_constant);
    build_outcome_fini(&outcome);
    buffer_fini(&bytes);
}

static void test_a_damaged_file_is_a_miss(void **state)
{
    struct disk_cache cache = {*state, MIB};
    log_set_level(LOG_COMPILE, LEVEL_ERROR);
    store(&cache, "a", 10);
    assert_true(is_stored(&cache, "a"));
    assert_false(is_stored(&cache, "b"));

    char *path;
    struct buffer file = {0};
    assert_int_equal(folder_match(*state, "*", &path), 1);
    assert_true(buffer_append_file(&file, path));
    for (size_t index = 0; index < file.size; index += 3) {
        file.data[index] ^= 1;
        assert_true(file_write(path, file.data, file.size));
        assert_false(is_stored(&cache, "a"));
        file.data[index] ^= 1;
        assert_true(file_write(path, file.data, index));
        assert_false(is_stored(&cache, "a"));
    }
    buffer_fini(&file);
    free(path);
}

static void test_the_disk_drops_the_least_recently_used(void **state)
{
    struct disk_cache cache = {*state, 25000};
    char *stranger = allocate_format("%s/notes.image", cache.folder);
    assert_true(file_write(stranger, "x", 1));
    free(stranger);
    store(&cache, "a", 10000);
    store(&cache, "b", 10000);

    // Files written in one tick of the file system's clock have no order.
    glob_t found;
    char *pattern = allocate_format("%s/*", cache.folder);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        assert_int_equal(utimensat(AT_FDCWD, found.gl_pathv[index], (struct timespec[2]){0}, 0), 0);
    }
    globfree(&found);
    free(pattern);

    assert_true(is_stored(&cache, "a"));
    store(&cache, "c", 10000);
    store(&cache, "too large", 30000);
    assert_true(is_stored(&cache, "a"));
    assert_true(is_stored(&cache, "c"));
    assert_int_equal(folder_match(*state, "*", NULL), 3);
    assert_int_equal(folder_match(*state, "notes.image", NULL), 1);
}

static void test_memory_keeps_what_is_held_or_recent(void **state)
{
    (void)state;
    struct memory_cache cache;
    memory_cache_init(&cache, 3500);
    struct digest keys[] = {key_of("held"), key_of("recent"), key_of("old"), key_of("new")};
    struct image *held = image_of(1000);
    memory_cache_add(&cache, &keys[0], held);
    for (size_t index = 1; index < COUNT_OF(keys); index++) {
        memory_cache_find(&cache, &keys[1]);
        struct image *image = image_of(1000);
        memory_cache_add(&cache, &keys[index], image);
        image_release(image);
    }
    assert_ptr_equal(memory_cache_find(&cache, &keys[0]), held);
    assert_non_null(memory_cache_find(&cache, &keys[1]));
    assert_null(memory_cache_find(&cache, &keys[2]));
    assert_non_null(memory_cache_find(&cache, &keys[3]));
    memory_cache_fini(&cache);
    assert_int_equal(held->references, 1);
    image_release(held);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_archive_is_whole_or_nothing),
        folder_test(test_a_damaged_file_is_a_miss),
        folder_test(test_the_disk_drops_the_least_recently_used),
        cmocka_unit_test(test_memory_keeps_what_is_held_or_recent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
