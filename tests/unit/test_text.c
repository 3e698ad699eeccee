// Buffers, and text on its way to people.
#include "base/text.h"
#include "tests/unit/unit.h"

static void only_well_formed_characters_have_a_size(void **state)
{
    (void)state;
    static const char *const good[] = {"a",
                                       "\x7f",
                                       "\xc2\x80",
                                       "\xe0\xa0\x80",
                                       "\xed\x9f\xbf",
                                       "\xf0\x90\x80\x80",
                                       "\xf4\x8f\xbf\xbf"};
    // Stray and missing continuations, overlong forms, a surrogate, and beyond the last character.
    static const char *const bad[] = {"\x80",
                                      "\xc3(",
                                      "\xc1\xbf",
                                      "\xe0\x9f\xbf",
                                      "\xf0\x8f\xbf\xbf",
                                      "\xed\xa0\x80",
                                      "\xf4\x90\x80\x80",
                                      "\xf8\x88\x80\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        size_t size = strlen(good[i]);
        assert_int_equal(text_character_size(good[i], size), size);
        assert_true(size == 1 || text_character_size(good[i], size - 1) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(text_character_size(bad[i], strlen(bad[i])), 0);
    }
}

static void printable_text_cannot_steer_a_terminal(void **state)
{
    (void)state;
    struct buffer text = {0};
    text_append_printable(&text, "Zoë\n\x1b[2J\x7f \xc2\x9b \xff €\xe2\x82");
    assert_string_equal(buffer_string(&text), "Zoë\\x0a\\x1b[2J\\x7f \\xc2\\x9b \\xff €\\xe2\\x82");
    buffer_fini(&text);
}

static void printable_text_cannot_be_reordered_or_hide_anything(void **state)
{
    (void)state;
    static const uint32_t controls[] = {0x61c,  0x200b, 0x200f, 0x2028,
                                        0x202e, 0x2066, 0x2069, 0xfeff};
    static const uint32_t others[] = {' ', 0xa0, 0x5d0, 0x200d, 0x2027, 0x202f, 0x2070, 0x1f600};
    for (size_t i = 0; i < COUNT_OF(controls); i++) {
        assert_true(text_is_control(controls[i]));
        assert_false(text_is_control(others[i]));
    }
    struct buffer text = {0};
    text_append_printable(&text, "a\u2028z\U000e0041");
    assert_string_equal(buffer_string(&text), "a\\xe2\\x80\\xa8z\\xf3\\xa0\\x81\\x81");
    buffer_fini(&text);
}

static void sizes_take_the_largest_unit(void **state)
{
    (void)state;
    assert_string_equal(text_size(0).text, "0 B");
    assert_string_equal(text_size(KIB - 1).text, "1023 B");
    assert_string_equal(text_size(KIB).text, "1.0 KiB");
    assert_string_equal(text_size(3 * GIB / 2).text, "1.5 GiB");
    assert_string_equal(text_size(UINT64_MAX).text, "16.0 EiB");
}

static void a_buffer_grows_and_keeps_its_contents(void **state)
{
    (void)state;
    struct buffer text = {0};
    assert_string_equal(buffer_string(&text), "");
    buffer_append_unsigned(&text, 0);
    buffer_format(&text, "%1000s", " ");
    buffer_append_unsigned(&text, UINT64_MAX);
    assert_int_equal(text.data[0], '0');
    assert_string_equal(buffer_string(&text) + 1000, " 18446744073709551615");
    buffer_fini(&text);
}

static void a_buffer_that_has_failed_takes_no_more(void **state)
{
    (void)state;
    struct buffer text = {0};
    buffer_append_string(&text, "kept");
    assert_null(buffer_extend(&text, SIZE_MAX - 2));
    buffer_append_string(&text, "!");
    assert_true(text.failed);
    assert_int_equal(text.size, 4);
    buffer_fini(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_well_formed_characters_have_a_size),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(printable_text_cannot_be_reordered_or_hide_anything),
        cmocka_unit_test(sizes_take_the_largest_unit),
        cmocka_unit_test(a_buffer_grows_and_keeps_its_contents),
        cmocka_unit_test(a_buffer_that_has_failed_takes_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
