// The bandwidth file, as people save it.
#include "daemon/bandwidth/matrix.h"
#include "tests/unit/scratch.h"

#include <sys/stat.h>

#define HOST 2
#define HEADER "From,To,Bandwidth\n"

// What each good file says, over an earlier rate of 3 for the link that it leaves out.
static const struct matrix expected = {HOST, {{0, 8.5, 12}, {48, 0, 3}, {12, 0, 0}}};

static void assert_reads(const char *path, const void *bytes, size_t size)
{
    struct matrix matrix = {HOST, .rates[1][HOST] = 3};
    struct error error;
    scratch_write(path, bytes, size);
    if (!matrix_read(&matrix, path, &error)) {
        fail_msg("%s", error.message);
    }
    assert_memory_equal(matrix.rates, expected.rates, sizeof(matrix.rates));
}

static void assert_refused(const char *path, const char *words)
{
    struct matrix matrix = expected;
    struct error error;
    assert_false(matrix_read(&matrix, path, &error));
    assert_contains(error.message, path);
    assert_contains(error.message, words);
    assert_memory_equal(matrix.rates, expected.rates, sizeof(matrix.rates));
}

static void every_usual_form_says_the_same(void **state)
{
    static const char *const files[] = {
        HEADER "-1,0,12\n0,1,8.5\n1,0,48\n",
        "\xef\xbb\xbf"
        "From,To,Bandwidth\r\n-1,0,12\r\n0,1,8.5\r\n1,0,48",
        "From,To,Bandwidth\r-1,0,12\r0,1,8.5\r1,0,48\r\x1a",
        "sep=;\nFrom;To;Bandwidth\n-1;0;12,000\n0;1;8,5\n1;0;48\n;;\n",
        "FROM\tto\tbandwidth\n-1\t0\t12\n\n0\t1\t8,5\n1\t0\t4.8E+01\n",
        "\"From\",\"To\",\"Bandwidth\"\n\"-1\",\"0\",\"12\"\n0,1,\"8,5\"\n1,0,48.000\n",
        "Links, as of May\n\nBandwidth (GB/s), To, From,,\n12, 0, Host\n8.5 GB/s, 1, 0\n48,0,1,\n",
        ",From,To,Note,Bandwidth\n0,-1.0,0.0,\"a \"\"b\"\",\nc\",12\n1,0,1,5\" \xe9,8.5\n2,1,0,,48",
        HEADER "# PCIe\n\xe2\x88\x92"
               "1,0,12\xc2\xa0\n0,0,0\n0,1,8.5\n" HEADER "0,1,8.5\n1,0,48\n1,1,\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_reads(*state, files[i], strlen(files[i]));
    }
}

static void utf16_is_read_in_either_order(void **state)
{
    static const char text[] = "From\tTo\tBandwidth\r\n-1\t0\t12\r\n0\t1\t8.5\r\n1\t0\t48\r\n";
    for (size_t low = 0; low < 2; low++) {
        unsigned char wide[2 * sizeof(text)] = {0xfe, 0xfe};
        wide[low] = 0xff;
        for (size_t i = 0; text[i]; i++) {
            wide[2 + 2 * i + low] = (unsigned char)text[i];
        }
        assert_reads(*state, wide, sizeof(wide));
        scratch_write(*state, wide, sizeof(wide) - 1);
        assert_refused(*state, "damaged UTF-16");
        scratch_write(*state, wide + 2, sizeof(wide) - 2);
        assert_refused(*state, "not text");
    }
}

static void a_bad_file_changes_nothing_and_says_why(void **state)
{
    static const char *const cases[][2] = {
        {"", "no line is the header"},
        {"-1,0,12\n", "no line is the header"},
        {"\nFrom,To,Bandwidth (MB/s)\n0,1,5\n", "line 2: the header lacks Bandwidth"},
        {"From,To,Bandwidth (Gb/s)\n0,1,5\n", "line 1: the header lacks Bandwidth"},
        {"From,To,Bandwidth,to\n", "line 1: two columns are To"},
        {HEADER, "it lists no link"},
        {HEADER "0,1,5\r\n\r\n0,2,5\n", "line 4: To is \"2\", but the devices are 0 to 1"},
        {HEADER "-2,1,5\n", "line 2: From is \"-2\""},
        {HEADER "0.5,1,5\n", "line 2: From is \"0.5\""},
        {HEADER "gpu\x1b,1,5\n", "From is \"gpu\\x1b\", not a device's number"},
        {HEADER "#REF!,1,5\n", "line 2: From is \"#REF!\""},
        {HEADER "0,1\n", "line 2: Bandwidth is \"\", not a plain number"},
        {HEADER "0,1,nan\n", "not a plain number"},
        {HEADER "0,1,5 MB/s\n", "not a plain number"},
        {HEADER "0,1,\"1,234.5\"\n", "not a plain number"},
        {HEADER "0,1,0\n", "not between"},
        {HEADER "0,1,1e999\n", "not between"},
        {HEADER "0,1,8,5\n", "line 2: it has 4 cells, but the header has 3; write decimals"},
        {HEADER "0,1,\"1,800\"\n", "\"1,800\", whose mark may be for thousands"},
        {"From;To;Bandwidth\n0;1;1.800\n", "\"1.800\", whose mark may be for thousands"},
        {HEADER "0,1,5\n0,1,6\n", "line 3: line 2 gives the same link another bandwidth"},
        {HEADER "0,1,\"5\n1,0,5\n", "line 2: a quote is never closed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write(*state, cases[i][0], strlen(cases[i][0]));
        assert_refused(*state, cases[i][1]);
    }
}

static void only_a_small_regular_file_is_read(void **state)
{
    assert_refused(*state, "No such file");
    assert_int_equal(mkfifo(*state, S_IRWXU), 0);
    assert_refused(*state, "not a regular file");
    unlink(*state);
    scratch_write(*state, "", 0);
    assert_int_equal(truncate(*state, 2 * MIB), 0);
    assert_refused(*state, "larger than 1 MiB");
}

static void a_matrix_is_written_as_it_is_read(void **state)
{
    const struct matrix whole = {HOST, {{0, 1234, 0.125}, {20000, 0, 3}, {12.5, 7, 0}}};
    struct matrix read = {.host = HOST};
    struct buffer text = {0};
    struct error error;
    matrix_format(&whole, &text);
    scratch_write(*state, text.data, text.size);
    buffer_fini(&text);
    assert_true(matrix_read(&read, *state, &error));
    assert_memory_equal(read.rates, whole.rates, sizeof(whole.rates));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_usual_form_says_the_same),
        scratch_test(utf16_is_read_in_either_order),
        scratch_test(a_bad_file_changes_nothing_and_says_why),
        scratch_test(only_a_small_regular_file_is_read),
        scratch_test(a_matrix_is_written_as_it_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
