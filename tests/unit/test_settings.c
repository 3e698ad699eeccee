// Settings: the values of every type, and configuration files as people save them.
#include "daemon/settings/settings.h"
#include "tests/unit/scratch.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void assert_shows(const struct settings *settings, const char *key, const char *json)
{
    struct error error;
    struct buffer shown = {0};
    setting_put(setting_find(key, &error), settings, &shown, NULL);
    assert_string_equal(buffer_string(&shown), json);
    buffer_fini(&shown);
}

static void values_of_every_type_are_understood(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"devices", "cpu,cpu", "\"cpu,cpu\""},
        {"devices", "", "\"\""},
        {"timers", "on", "true"},
        {"timers", "No", "false"},
        {"timers", "TRUE", "true"},
        {"timers", "0", "false"},
        {"Parent-Stream", "Same_As_Parent", "\"same-as-parent\""},
        {"log.net", "debug", "\"debug\""},
        {"max_streams", "1", "1"},
        {"max_queued", "1e6", "1000000"},
        {"socket_mode", "660", "\"0660\""},
        {"socket_mode", "0777", "\"0777\""},
        {"data_threshold", ".25", "0.25"},
        {"data_threshold", "1", "1"},
        {"device_memory", "4096", "4096"},
        {"device_memory", "100 B", "100"},
        {"device_memory", "64k", "65536"},
        {"device_memory", "512M", "536870912"},
        {"device_memory", "1.5 GiB", "1610612736"},
        {"device_memory", "0.1G", "107374182"},
        {"device_memory", "4gb", "4294967296"},
        {"device_memory", "2T", "2199023255552"},
    };
    struct settings settings;
    settings_init(&settings);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        if (!settings_set(&settings, cases[i][0], cases[i][1], &error)) {
            fail_msg("%s", error.message);
        }
        assert_shows(&settings, cases[i][0], cases[i][2]);
    }
    settings_fini(&settings);
}

static void a_wrong_value_changes_nothing_and_is_told_what_would_do(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"timers", "maybe", "on or off"},
        {"execution", "", "async or sync"},
        {"execution", "synchronous", "async or sync"},
        {"max_streams", "0", "1 to "},
        {"max_streams", "1000", "1 to "},
        {"max_streams", "2.5", "1 to "},
        {"max_streams", "2k", "1 to "},
        {"cpu_threads", "-1", "0 to 1024"},
        {"cpu_threads", "", "0 to 1024"},
        {"socket_mode", "0680", "octal"},
        {"socket_mode", "1777", "octal"},
        {"socket_mode", "-1", "octal"},
        {"data_threshold", "1.1", "0 to 1"},
        {"data_threshold", "0,5", "0 to 1"},
        {"data_threshold", "nan", "0 to 1"},
        {"device_memory", "G", "a size"},
        {"device_memory", "-1G", "a size"},
        {"device_memory", "1.5", "a size"},
        {"device_memory", "1,5G", "a size"},
        {"device_memory", "4 gigs", "a size"},
        {"device_memory", "50%", "a size"},
        {"device_memory", "none", "a size"},
        {"user_memory", "nothing", "1.0 PiB, or none"},
        {"device_memory", "inf", "a size"},
        {"device_memory", "99999999999T", "a size"},
        {"max_message", "1k", "a size from 64.0 KiB to 1.0 GiB"},
        {"max_stream", "1", "nearest is max_streams,"},
        {"Task-Timeout", "1", "nearest is task_timeout_ms,"},
        {"plcement", "1", "nearest is placement,"},
        {"no_such_setting_whose_name_goes_on_and_on_and_on_and_on", "1", "lists them all"},
    };
    struct settings settings;
    settings_init(&settings);
    unsigned char before[sizeof(settings)];
    memcpy(before, &settings, sizeof(before));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_false(settings_set(&settings, cases[i][0], cases[i][1], &error));
        assert_contains(error.message, cases[i][2]);
        assert_memory_equal(&settings, before, sizeof(before));
    }
    settings_fini(&settings);
}

static void a_component_follows_the_log_level_unless_it_has_its_own(void **state)
{
    (void)state;
    struct settings settings;
    struct error error;
    settings_init(&settings);
    assert_true(settings_set(&settings, "log", "debug", &error));
    assert_true(settings_set(&settings, "log.net", "error", &error));
    settings_apply_log_levels(&settings);
    assert_true(log_is_enabled(LOG_API, LEVEL_DEBUG));
    assert_true(log_is_enabled(LOG_NET, LEVEL_ERROR));
    assert_false(log_is_enabled(LOG_NET, LEVEL_WARNING));
    settings_fini(&settings);
}

static void read_text(struct settings *settings, const char *path, const char *text)
{
    struct error error;
    scratch_write(path, text, strlen(text));
    settings_init(settings);
    if (!settings_read_file(settings, path, &error)) {
        fail_msg("%s, in:\n%s", error.message, text);
    }
}

static void files_mean_the_same_however_they_were_saved(void **state)
{
    static const char *const files[] = {
        "max_streams = 7\ncache_dir = /a b\nlog.net = debug\n",
        "max_streams=7\ncache_dir=/a b\nlog.net=debug",
        "max_streams = 7\r\ncache_dir = /a b\r\nlog.net = debug\r\n",
        "max_streams = 7\rcache_dir = /a b\rlog.net = debug\r",
        (BYTE_ORDER_MARK "max_streams = 7\r\ncache_dir = /a b\nlog.net = debug\r"),
        (BYTE_ORDER_MARK "# Zoë's\nmax_streams: 7\ncache_dir: /a b\nlog.net: debug\n"),
        "MAX_STREAMS = 7\nCache-Dir = /a b\n[LOG]\nNet = Debug\n",
        "max_streams = \"7\"\ncache_dir = '/a b'\nlog.net = \"debug\" # why\n",
        "; one\nmax_streams = 7 ; two\n  # three\ncache_dir = /a b\t# four\nlog.net = debug\n#",
        "\n[any]\n  max_streams = 7 \n \t\n\tcache_dir\t=\t/a b\n  [log] # c\n  net = debug\n\n",
        "max_streams = 3\nmax_streams = 7\ncache_dir = /a b\n[log]\nlog.net = debug\n",
        "max_streams = 7\ncache_dir = /a b\n[ log ]\nnet = debug\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct settings settings;
        read_text(&settings, *state, files[i]);
        assert_int_equal(settings.policies.max_streams, 7);
        assert_string_equal(settings.cache_dir, "/a b");
        assert_shows(&settings, "log.net", "\"debug\"");
        settings_fini(&settings);
    }
}

static void text_in_a_file_arrives_whole(void **state)
{
    char *long_value = allocate_format("/%05000d", 1);
    const char *const cases[][2] = {
        {"", ""},
        {"\"\"", ""},
        {"# none", ""},
        {"/it's", "/it's"},
        {"/a#b;c=d:e", "/a#b;c=d:e"},
        {"\" /Zoë \"", " /Zoë "},
        {"\"/disk #2\"", "/disk #2"},
        {"'/a ;b' ; it's \"odd\"", "/a ;b"},
        {long_value, long_value},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings;
        char *text = allocate_format("cache_dir = %s\n", cases[i][0]);
        read_text(&settings, *state, text);
        assert_string_equal(settings.cache_dir, cases[i][1]);
        settings_fini(&settings);
        free(text);
    }
    free(long_value);
}

static void a_file_with_nothing_to_say_keeps_the_defaults(void **state)
{
    static const char *const files[] = {"", "\n", BYTE_ORDER_MARK, "# devices = cpu", "[grd]"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct settings settings;
        read_text(&settings, *state, files[i]);
        assert_string_equal(settings.devices, "auto");
        settings_fini(&settings);
    }
}

static void assert_refused(const char *path, const char *reason)
{
    struct settings settings;
    struct error error;
    settings_init(&settings);
    bool is_read = settings_read_file(&settings, path, &error);
    settings_fini(&settings);
    assert_false(is_read);
    assert_contains(error.message, path);
    assert_contains(error.message, reason);
}

static void the_first_error_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"timers = on\n\nmax_streams = many\nlog = loud\n", ":3: max_streams cannot be \"many\""},
        {"# a\r\n\r\ncolour = red\r\n", ":3: there is no setting \"colour\""},
        {"timers = on\r\rtimers", ":3: expected \"key = value\""},
        {"[log]\nnet = debug\n[log\n", ":3: expected \"key = value\""},
        {"devices = cpu,\n    cpu\n", ":2: expected \"key = value\""},
        {BYTE_ORDER_MARK "max_streams =\n", ":1: max_streams cannot be \"\""},
        {"\ncache_dir = \"/a b\n", ":2: "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write(*state, cases[i][0], strlen(cases[i][0]));
        assert_refused(*state, cases[i][1]);
    }
}

static void what_is_no_text_file_is_refused(void **state)
{
    static const char little_endian[] = "\xff\xfe#\0\n";
    static const char big_endian[] = "\xfe\xff\0#\0\n";
    assert_refused(*state, "No such file");
    scratch_write(*state, little_endian, sizeof(little_endian));
    assert_refused(*state, "UTF-16");
    scratch_write(*state, big_endian, sizeof(big_endian) - 1);
    assert_refused(*state, "UTF-16");
    char *folder = allocate_string(*state);
    assert_refused(dirname(folder), "directory");
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_of_every_type_are_understood),
        cmocka_unit_test(a_wrong_value_changes_nothing_and_is_told_what_would_do),
        cmocka_unit_test(a_component_follows_the_log_level_unless_it_has_its_own),
        scratch_test(files_mean_the_same_however_they_were_saved),
        scratch_test(text_in_a_file_arrives_whole),
        scratch_test(a_file_with_nothing_to_say_keeps_the_defaults),
        scratch_test(the_first_error_is_named_with_its_line),
        scratch_test(what_is_no_text_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
