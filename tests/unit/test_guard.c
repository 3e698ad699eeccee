// Who may connect, judged from the text of headers and token files. No socket is involved.
#include "daemon/net/credentials.h"
#include "daemon/net/guard.h"
#include "tests/unit/scratch.h"

#include <sys/stat.h>

static void authorities_are_split_into_host_and_port(void **state)
{
    (void)state;
    static const char *const good[][3] = {
        {"localhost", "localhost", ""},
        {"127.0.0.1:0", "127.0.0.1", "0"},
        {"[::1]", "::1", ""},
        {"[::1]:65535", "::1", "65535"},
    };
    static const char *const bad[] = {"",        ":80",      "::1",    "[::1",
                                      "[]:80",   "[::1]80",  "a:http", "a:65536",
                                      "a:80:80", "a:100000", "a:-1",   "a:80/"};
    struct authority authority;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(authority_parse(&authority, good[i][0]));
        assert_string_equal(authority.host, good[i][1]);
        assert_string_equal(authority.port, good[i][2]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(authority_parse(&authority, bad[i]));
    }
    char too_long[sizeof(authority.host) + 1] = "";
    memset(too_long, 'a', sizeof(authority.host));
    assert_false(authority_parse(&authority, too_long));
}

static void only_loopback_hosts_are_admitted(void **state)
{
    (void)state;
    static const char *const good[] = {"localhost", "LocalHost:80", "127.0.0.1:8080", "127.1.2.3",
                                       "[::1]:80"};
    static const char *const bad[] = {
        "",        "site.example", "localhost.example", "127.0.0.1.example",        "192.0.2.1:80",
        "0.0.0.0", "[::]",         "[2001:db8::1]",     "localhost:80@site.example"};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(guard_admits_host(good[i], false));
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(guard_admits_host(bad[i], false));
    }
}

static void under_tls_any_host_will_do_and_our_own_pages_are_https(void **state)
{
    (void)state;
    assert_true(guard_admits_host("gpu.example:7380", true));
    assert_false(guard_admits_host("", true));
    assert_true(guard_admits_origin("https://gpu.example:7380", "gpu.example:7380", true, ""));
    assert_false(guard_admits_origin("http://gpu.example:7380", "gpu.example:7380", true, ""));
    assert_false(guard_admits_origin("https://gpu.example", "gpu.example:7380", true, ""));
}

static void a_page_must_be_our_own_or_listed(void **state)
{
    (void)state;
    static const char listed[] = " https://one.example/,http://Two.example:3000 , ,";
    static const struct {
        const char *origin;
        const char *allowed;
        bool is_admitted;
    } cases[] = {
        {"", "", true},
        {"http://localhost:8080", "", true},
        {"HTTP://LOCALHOST:8080", "", true},
        {"http://localhost:808", "", false},
        {"http://localhost:8080.example", "", false},
        {"https://localhost:8080", "", false},
        {"null", "", false},
        {"null", listed, false},
        {"https://one.example", "", false},
        {"https://one.example", "*", false},
        {"https://one.example", listed, true},
        {"http://two.example:3000", listed, true},
        {"http://one.example", listed, false},
        {"http://two.example", listed, false},
        {"https://one.example.test", listed, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (guard_admits_origin(cases[i].origin, "localhost:8080", false, cases[i].allowed) !=
            cases[i].is_admitted) {
            fail_msg("\"%s\" is misjudged, given \"%s\"", cases[i].origin, cases[i].allowed);
        }
    }
}

static char *load(const char *path)
{
    struct error error;
    char *token = token_load("token_file", path, &error);
    if (!token) {
        fail_msg("%s", error.message);
    }
    return token;
}

static void a_missing_token_is_made_private_and_random_and_then_kept(void **state)
{
    char *made = load(*state);
    char *kept = load(*state);
    struct stat status;
    assert_int_equal(stat(*state, &status), 0);
    assert_int_equal(status.st_mode & 0077, 0);
    assert_true(strspn(made, "0123456789abcdef") >= 32);
    assert_string_equal(made, kept);

    assert_int_equal(unlink(*state), 0);
    char *other = load(*state);
    assert_string_not_equal(made, other);
    free(made);
    free(kept);
    free(other);
}

static void a_token_is_the_same_however_it_was_saved(void **state)
{
    static const char *const files[] = {"Se#cret",   "Se#cret\n",         "Se#cret\r\n",
                                        "Se#cret\r", "\n \tSe#cret \n\n", "\xef\xbb\xbfSe#cret"};
    umask(0077);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        scratch_write(*state, files[i], strlen(files[i]));
        char *token = load(*state);
        assert_string_equal(token, "Se#cret");
        free(token);
    }
}

static void assert_refused(const char *path, const char *reason)
{
    struct error error;
    assert_null(token_load("token_file", path, &error));
    assert_contains(error.message, path);
    assert_contains(error.message, reason);
}

static void a_token_file_must_hold_one_word(void **state)
{
    static const char *const files[] = {"", " \r\n", "\xef\xbb\xbf", "two words", "two\nlines\n"};
    static const char utf16[] = "\xff\xfes\0t";
    umask(0077);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        scratch_write(*state, files[i], strlen(files[i]));
        assert_refused(*state, "one word");
    }
    scratch_write(*state, utf16, sizeof(utf16));
    assert_refused(*state, "UTF-8");
}

static void a_token_file_that_cannot_be_made_says_why(void **state)
{
    char *path = allocate_format("%s/token", (char *)*state);
    assert_refused(path, "No such file");
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(authorities_are_split_into_host_and_port),
        cmocka_unit_test(only_loopback_hosts_are_admitted),
        cmocka_unit_test(under_tls_any_host_will_do_and_our_own_pages_are_https),
        cmocka_unit_test(a_page_must_be_our_own_or_listed),
        scratch_test(a_missing_token_is_made_private_and_random_and_then_kept),
        scratch_test(a_token_is_the_same_however_it_was_saved),
        scratch_test(a_token_file_must_hold_one_word),
        scratch_test(a_token_file_that_cannot_be_made_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
