// grctl looks at and steers a running daemon. This file reads the command line, finds the command
// in a table that also makes the help, and turns what happened into an exit status.
#include "base/allocate.h"
#include "base/text.h"
#include "clients/grctl/grctl.h"

#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
    EXIT_DENIED = 4,
};

// The first is the default.
static const struct command *const commands[] = {
    &status_command,    &get_command,       &set_command,     &dag_command,
    &published_command, &unpublish_command, &restart_command, &drain_command,
};

static void print_help(void)
{
    puts("Usage: grctl [--address PATH|URL] [--json] [COMMAND]\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const struct command *command = commands[i];
        printf("  %s %-*s %s\n", command->name, 22 - (int)strlen(command->name), command->usage,
               command->help);
    }
    puts("\nOptions:\n"
         "  -a, --address PATH|URL  the daemon's socket, ws://HOST:PORT or wss://HOST:PORT\n"
         "  -j, --json              print the daemon's reply as JSON\n"
         "  -h, --help              show this\n"
         "  -V, --version           show the version\n\n"
         "The address defaults to $GRD_ADDRESS, else the user's socket, else the system's.\n"
         "Over TCP, $GRD_TOKEN holds the token. For wss://, $GRD_CA_FILE may name the\n"
         "authorities to trust.\n\n"
         "Exit status: 0 done, 1 refused, 2 bad usage, 3 no daemon, 4 not allowed.");
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0) {
            return commands[i];
        }
    }
    fprintf(stderr, "grctl: there is no command \"%s\"; choose from", name);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(stderr, " %s%s", commands[i]->name, i + 1 < COUNT_OF(commands) ? "," : "\n");
    }
    return NULL;
}

static int report(const struct grd_error *error)
{
    struct buffer message = {0};
    text_append_printable(&message, error->message);
    fprintf(stderr, "grctl: %s\n", buffer_string(&message));
    buffer_fini(&message);
    if (error->code == GRD_ERROR_UNAUTHORIZED || error->code == GRD_ERROR_FORBIDDEN) {
        return EXIT_DENIED;
    }
    return error->code == GRD_ERROR_CONNECTION ? EXIT_UNREACHABLE : EXIT_REFUSED;
}

// JSON may hold DEL and the C1 controls as they are, and some terminals act on them.
static void append_json(struct buffer *out, const char *json)
{
    for (const unsigned char *at = (const unsigned char *)json; *at; at++) {
        bool is_c1 = at[0] == 0xc2 && at[1] < 0xa0;
        if (is_c1 || at[0] == 0x7f) {
            at += is_c1;
            buffer_format(out, "\\u%04x", *at);
        } else {
            buffer_append(out, at, 1);
        }
    }
    buffer_append_string(out, "\n");
}

static int print_reply(const struct command *command, const char *json, bool wants_json)
{
    struct buffer out = {0};
    cJSON *reply = allocated(cJSON_Parse(json));
    if (wants_json) {
        append_json(&out, json);
    } else {
        command->print(&out, reply);
    }
    cJSON_Delete(reply);
    bool is_written = !out.failed && fputs(buffer_string(&out), stdout) >= 0 && fflush(stdout) == 0;
    if (!is_written) {
        perror("grctl: cannot write the output");
    }
    buffer_fini(&out);
    return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const struct option choices[] = {
        {"address", required_argument, NULL, 'a'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    setlocale(LC_CTYPE, "");
    struct grd_options options = {.name = "grctl", .flags = GRD_OPTION_PASSIVE};
    bool wants_json = false;
    for (int choice; (choice = getopt_long(argc, argv, "a:jhV", choices, NULL)) != -1;) {
        switch (choice) {
        case 'a':
            options.address = optarg;
            break;
        case 'j':
            wants_json = true;
            break;
        case 'h':
            print_help();
            return EXIT_SUCCESS;
        case 'V':
            printf("grctl %s\n", grd_version());
            return EXIT_SUCCESS;
        default:
            fputs("Try grctl --help.\n", stderr);
            return EXIT_USAGE;
        }
    }

    const struct command *command = optind < argc ? find_command(argv[optind++]) : commands[0];
    if (!command) {
        return EXIT_USAGE;
    }
    struct arguments arguments = {argc - optind, argv + optind};
    if (!command->accepts(&arguments)) {
        fprintf(stderr, "Usage: grctl %s %s\n", command->name, command->usage);
        return EXIT_USAGE;
    }

    grd_client *client;
    bool is_answered =
        grd_connect(&client, &options) == 0 && command->request(client, &arguments) >= 0;
    int status = is_answered ? print_reply(command, grd_reply(client), wants_json)
                             : report(grd_last_error(client));
    grd_close(client);
    return status;
}
