// The daemon's JSON parser, held against cJSON's.
#include "base/allocate.h"
#include "daemon/api/parser.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>

static const char sample[] =
    " {\"id\":7,\"a\":[0,-12,0.5,1e3,-1.25E-2,9007199254740993,123456789012345678901234],\r\n\t"
    "\"\":{},\"s\":[\"\",\"a\\\"b\\\\\\/"
    "\\b\\f\\n\\r\\t\",\"\\u0041\\u00e9\\u20AC\\ud83d\\ude00\xc3\xa9\"],"
    "\"w\":[true,false,null,[],[[{\"k\\n\":1}]]]} ";

// Says whether the text is accepted. If it is, cJSON must make the same of it.
static bool is_accepted(const char *text, size_t size, struct error *error)
{
    struct parser parser = {0};
    // No terminator follows the copy, so that reading past it is caught.
    char *copy = allocate_copy(text, size);
    const cJSON *ours = parser_read(&parser, copy, size, error);
    if (ours) {
        cJSON *theirs = cJSON_ParseWithLength(text, size);
        char *printed[] = {cJSON_PrintUnformatted(ours), cJSON_PrintUnformatted(theirs)};
        assert_string_equal(printed[0], printed[1]);
        free(printed[0]);
        free(printed[1]);
        cJSON_Delete(theirs);
    }
    free(copy);
    parser_fini(&parser);
    return ours;
}

static void every_change_of_one_byte_is_refused_or_read_as_cjson_reads_it(void **state)
{
    (void)state;
    struct error error;
    char text[sizeof(sample)];
    assert_true(is_accepted(sample, strlen(sample), &error));
    for (size_t at = 0; at < strlen(sample) - 1; at++) {
        assert_false(is_accepted(sample, at, &error));
        for (int byte = 0; byte < 256; byte++) {
            memcpy(text, sample, sizeof(sample));
            text[at] = (char)byte;
            is_accepted(text, strlen(sample), &error);
        }
    }
}

static void what_is_not_json_is_refused_with_its_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[01]", "byte 3"},
        {"[1.]", "byte 3"},
        {"[.5]", "byte 1"},
        {"[1e]", "byte 3"},
        {"[+1]", "byte 1"},
        {"[0x10]", "byte 2"},
        {"[1,]", "byte 3"},
        {"[NaN]", "byte 1"},
        {"{\"a\" 1}", "byte 5"},
        {"{a:1}", "byte 1"},
        {"[\"\n\"]", "byte 2"},
        {"[\"\\x\"]", "byte 3"},
        {"[\"\\u0000\"]", "NUL"},
        {"[\"\\ud83d\"]", "surrogate"},
        {"[\"\\ude00\"]", "surrogate"},
        {"{} {}", "byte 3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_false(is_accepted(cases[i][0], strlen(cases[i][0]), &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void numbers_are_exact_and_a_parser_serves_again(void **state)
{
    (void)state;
    struct parser parser = {0};
    struct error error;
    for (size_t count = 1; count < 100000; count *= 17) {
        struct buffer text = {0};
        json_begin_array(&text, NULL);
        for (size_t i = 0; i < count; i++) {
            json_put_double(&text, NULL, -(double)i / 7);
        }
        json_end_array(&text);
        size_t index = 0;
        const cJSON *list = parser_read(&parser, text.data, text.size, &error);
        for (const cJSON *item = list->child; item; item = item->next) {
            assert_true(item->valuedouble == -(double)index++ / 7 && signbit(item->valuedouble));
        }
        assert_int_equal(index, count);
        parser_clear(&parser);
        buffer_fini(&text);
    }
    parser_fini(&parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_change_of_one_byte_is_refused_or_read_as_cjson_reads_it),
        cmocka_unit_test(what_is_not_json_is_refused_with_its_place),
        cmocka_unit_test(numbers_are_exact_and_a_parser_serves_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
