// A kernel's printf from end to end: the device's code writes records and output_format() reads
// them. A C struct lays out its members as a GPU lays out printf's arguments.
#include "daemon/compile/output.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

extern uint64_t grd_output_buffer[OUTPUT_BUFFER_SIZE / sizeof(uint64_t)];
int device_vprintf(const char *format, const void *arguments);

static struct buffer text;

static const char *collect(void)
{
    buffer_fini(&text);
    output_format(grd_output_buffer, &text);
    memset(grd_output_buffer, 0, OUTPUT_HEADER_SIZE);
    return buffer_string(&text);
}

static void assert_cut_short(const char *printed)
{
    assert_in_range(text.size, strlen(OUTPUT_LOST_LINE), OUTPUT_MAX_TEXT);
    assert_string_equal(printed + text.size - strlen(OUTPUT_LOST_LINE), OUTPUT_LOST_LINE);
}

static void test_numbers(void **state)
{
    (void)state;
    struct {
        int negative;
        double real;
        int letter;
        long long wide;
        unsigned hexadecimal;
        int narrow;
        size_t size;
        double small;
    } arguments = {-7, 2.5, 'x', -5000000000LL, 0xbeef, 511, 12, 1e-3};
    assert_int_equal(device_vprintf("%-4d|%06.2f|%c|%lld|%#X|%hhd|%zu|%e|100%%\n", &arguments), 8);
    assert_string_equal(collect(), "-7  |002.50|x|-5000000000|0XBEEF|-1|12|1.000000e-03|100%\n");
}

static void test_strings_are_copied_at_the_call(void **state)
{
    (void)state;
    char word[] = "eight ch";
    const char unterminated[3] = {'a', 'b', 'c'};
    struct {
        const char *word;
        int width;
        int precision;
        const char *unterminated;
        const char *null;
        const char *empty;
        int last;
    } arguments = {word, 5, 3, unterminated, NULL, "", 9};
    device_vprintf("%s|%*.*s|%s|%s|%d", &arguments);
    word[0] = 'X';
    device_vprintf("|%.2s", &arguments);
    assert_string_equal(collect(), "eight ch|  abc|(null)||9|Xi");
}

static void test_unknown_conversions_stay_text(void **state)
{
    (void)state;
    int value = 3;
    device_vprintf("%n %m %1$s %d %", &value);
    assert_string_equal(collect(), "%n %m %1$s 3 %");
    assert_string_equal(collect(), "");
}

static void test_a_full_buffer_says_so(void **state)
{
    (void)state;
    for (int line = 0; line < 100000; line++) {
        device_vprintf("line %d\n", &line);
    }
    const char *printed = collect();
    assert_memory_equal(printed, "line 0\nline 1\n", 14);
    assert_cut_short(printed);
}

static void test_text_is_bounded(void **state)
{
    (void)state;
    for (int line = 0; line < 1000; line++) {
        device_vprintf("%2000000000d", &line);
    }
    assert_cut_short(collect());
}

static void test_damaged_records_are_safe(void **state)
{
    (void)state;
    const char alphabet[] = "%%%sdf*.9lh\0\0n";
    unsigned seed = 1;
    for (int round = 0; round < 200; round++) {
        char *bytes = (char *)grd_output_buffer;
        for (size_t index = 0; index < 4096; index++) {
            bytes[index] = alphabet[(size_t)rand_r(&seed) % (sizeof(alphabet) - 1)];
        }
        grd_output_buffer[2] = (uint64_t)rand_r(&seed) % 400;
        assert_cut_short(collect());
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers),
        cmocka_unit_test(test_strings_are_copied_at_the_call),
        cmocka_unit_test(test_unknown_conversions_stay_text),
        cmocka_unit_test(test_a_full_buffer_says_so),
        cmocka_unit_test(test_text_is_bounded),
        cmocka_unit_test(test_damaged_records_are_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
