// The demo's EXIF reader on files that are cut short or damaged, which the sanitizers watch.
#include "base/allocate.h"
#include "demos/image_pipeline/exif.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

// A comment, padding, then EXIF data whose one tag says to turn the photo clockwise.
static const uint8_t jpeg[] = "\xff\xd8\xff\xfe\0\x03x\xff\xff\xe1\0\x1e"
                              "Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0";
#define TAG_END (sizeof(jpeg) - 2)

static void test_the_tag_counts_only_when_whole(void **state)
{
    (void)state;
    for (size_t size = 0; size <= sizeof(jpeg); size++) {
        uint8_t *file = allocate_copy(jpeg, size);
        struct orientation found = exif_find_orientation(file, size);
        assert_int_equal(found.swaps_axes, size >= TAG_END);
        assert_int_equal(found.mirrors_y, size >= TAG_END);
        free(file);
    }
}

static void test_damage_never_gives_another_turn(void **state)
{
    (void)state;
    for (size_t at = 0; at < sizeof(jpeg); at++) {
        uint8_t *file = allocate_copy(jpeg, sizeof(jpeg));
        file[at] = 0xff;
        struct orientation found = exif_find_orientation(file, sizeof(jpeg));
        assert_false(found.mirrors_x);
        assert_int_equal(found.swaps_axes, found.mirrors_y);
        free(file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_tag_counts_only_when_whole),
        cmocka_unit_test(test_damage_never_gives_another_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
