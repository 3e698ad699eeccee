// The command line.
#include "base/allocate.h"
#include "daemon/compile/compiler.h"
#include "daemon/daemon.h"
#include "daemon/handover/restart.h"
#include "daemon/last_words.h"
#include "daemon/net/site.h"

#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define EXIT_USAGE 2
// libwebsockets keeps a table of this many.
#define MAX_DESCRIPTORS 65536
// Above the default max_message.
#define MAX_HEAP_BLOCK_SIZE (24 * MIB)
// Enough for a full queue of tasks. A quiet daemon gives it back.
#define KEPT_HEAP_SIZE (512 * MIB)

static const char usage[] =
    "Usage: grd [--config FILE] [--socket PATH] [--listen HOST:PORT] [--devices LIST]\n"
    "           [--set KEY=VALUE]...\n"
    "Shares this host's GPUs among many programs.\n"
    "\n"
    "  --config FILE       read settings from an INI file; the other options override it\n"
    "  --socket PATH       the Unix socket to serve\n"
    "  --listen HOST:PORT  also serve TCP, with a token; beyond loopback it needs TLS\n"
    "  --devices LIST      auto, or a list such as cuda:0,cuda:1 or cpu,cpu\n"
    "  --set KEY=VALUE     any setting\n"
    "  --settings          list the settings as a Markdown table\n"
    "  --version, --help\n";

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},
    {"socket", required_argument, NULL, 'k'},
    {"listen", required_argument, NULL, 'k'},
    {"devices", required_argument, NULL, 'k'},
    {"set", required_argument, NULL, 's'},
    {"settings", no_argument, NULL, 'l'},
    {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static void print_settings(void)
{
    puts("| Setting | Default | Takes | Live | Meaning |\n|---|---|---|---|---|");
    for (const struct setting *setting = setting_table; setting->key; setting++) {
        struct buffer accepted = {0};
        setting_describe(setting, &accepted);
        printf("| `%s` | %s | %s | %s | %s |\n", setting->key, setting->initial,
               buffer_string(&accepted), setting->is_live ? "yes" : "no", setting->help);
        buffer_fini(&accepted);
    }
}

static bool set_pair(struct settings *settings, const char *pair, struct error *error)
{
    const char *equals = strchr(pair, '=');
    if (!equals) {
        return FAIL(error, ERROR_BAD_REQUEST, "--set takes KEY=VALUE, not \"%.64s\"", pair);
    }
    char *key = allocated(strndup(pair, (size_t)(equals - pair)));
    bool is_set = settings_set(settings, key, equals + 1, error);
    free(key);
    return is_set;
}

// The first pass reads files, and the second the options that override them.
static bool read_options(struct settings *settings, int count, char **arguments, bool is_first_pass,
                         struct error *error)
{
    int index = 0;
    bool is_good = true;
    optind = 0;
    for (int kind; is_good && (kind = getopt_long(count, arguments, "h", options, &index)) != -1;) {
        if (kind == 'c') {
            is_good = !is_first_pass || settings_read_file(settings, optarg, error);
        } else if (kind == 'k') {
            is_good = is_first_pass || settings_set(settings, options[index].name, optarg, error);
        } else if (kind == 's') {
            is_good = is_first_pass || set_pair(settings, optarg, error);
        } else if (kind == 'l') {
            print_settings();
            exit(EXIT_SUCCESS);
        } else if (kind == 'v' || kind == 'h') {
            fputs(kind == 'v' ? "grd " GRD_VERSION "\n" : usage, stdout);
            exit(EXIT_SUCCESS);
        } else {
            is_good = FAIL(error, ERROR_BAD_REQUEST, "see grd --help");
        }
    }
    return is_good && (optind >= count ||
                       FAIL(error, ERROR_BAD_REQUEST, "\"%.64s\" is no option", arguments[optind]));
}

static bool configure(struct settings *settings, int count, char **arguments, struct error *error)
{
    return read_options(settings, count, arguments, true, error) &&
           read_options(settings, count, arguments, false, error);
}

// A fault is no time to find out that the file has changed. An upgrade reads it again.
static void configure_again(struct settings *settings, int count, char **arguments,
                            const struct inheritance *inheritance)
{
    struct error error;
    bool is_read = inheritance_is_upgrade(inheritance);
    if (is_read && !configure(settings, count, arguments, &error)) {
        log_error(LOG_MAIN, "%s; the settings stay as they were", error.message);
        is_read = false;
    }
    inherit_settings(inheritance, settings, !is_read);
}

static bool check_trust(struct settings *settings, struct error *error)
{
    const char *socket = getenv(CHECK_SOCKET_VARIABLE);
    const char *address = getenv(CHECK_ADDRESS_VARIABLE);
    gid_t group = NO_GROUP;
    return (!socket || settings_set(settings, "socket", socket, error)) &&
           settings_choose_paths(settings, error) &&
           group_find("admin_group", settings->admin_group, &group, error) &&
           site_check(settings->web_root, error) &&
           credentials_check_upgrade(settings, address ? address : "", error);
}

// Answers a running daemon that wants to become this program. `arguments` start with the version.
static int check_upgrade(struct settings *settings, int count, char **arguments)
{
    struct error error;
    // All that is written is taken for the reason.
    log_set_level(LOG_NET, LEVEL_ERROR);
    bool would_start = state_check_version(strtoull(arguments[0], NULL, 10), &error) &&
                       configure(settings, count, arguments, &error) &&
                       check_trust(settings, &error);
    if (!would_start) {
        fprintf(stderr, "%s\n", error.message);
    }
    return would_start ? EXIT_SUCCESS : EXIT_FAILURE;
}

// Each client takes a descriptor, and so does each slab.
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = min_u64(limit.rlim_max, MAX_DESCRIPTORS);
    setrlimit(RLIMIT_NOFILE, &limit);
}

// Left to itself, malloc() gives a large message's pages back to the kernel, and the next message
// spends longer on faulting them in again than on arriving.
static void keep_message_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, MAX_HEAP_BLOCK_SIZE);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_SIZE);
}

static void *reallocate_bytes(void *memory, size_t size)
{
    return reallocate_array(memory, size, 1);
}

static int run(struct settings *settings, int count, char **arguments, struct error *error)
{
    static struct inheritance inheritance;
    last_words_install();
    if (!inheritance_open(&inheritance, error)) {
        return EXIT_FAILURE;
    }
    if (inheritance.bytes) {
        configure_again(settings, count, arguments, &inheritance);
    } else if (!configure(settings, count, arguments, error)) {
        return EXIT_USAGE;
    }
    settings_apply_log_levels(settings);
    raise_descriptor_limit();
    keep_message_memory();
    // In places libuv aborts if it cannot allocate.
    uv_replace_allocator(allocate, reallocate_bytes, allocate_array, free);
    signal(SIGPIPE, SIG_IGN);
    bool has_run = settings_choose_paths(settings, error) &&
                   daemon_run(arguments, settings, &inheritance, error);
    return has_run ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], COMPILER_CHILD_ARGUMENT) == 0) {
        return compiler_child_main(count, arguments);
    }
    static struct settings settings;
    struct error error = {0};
    settings_init(&settings);
    int status = count > 2 && strcmp(arguments[1], CHECK_UPGRADE_ARGUMENT) == 0
                     ? check_upgrade(&settings, count - 2, arguments + 2)
                     : run(&settings, count, arguments, &error);
    if (status != EXIT_SUCCESS && error.code) {
        log_error(LOG_MAIN, "%s", error.message);
    }
    settings_fini(&settings);
    return status;
}
