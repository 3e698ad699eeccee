#include "clients/grctl/command_line.h"

#include <ctype.h>
#include <getopt.h>

// What getopt gives for a long option: its row, plus this.
#define FIRST_ROW 256
#define TERM_WIDTH 27

static const struct option_row *find_option(int code)
{
    for (int i = 0; code && i < OPTION_NAME_COUNT; i++) {
        if (code == FIRST_ROW + i || code == option_table[i].letter) {
            return &option_table[i];
        }
    }
    return NULL;
}

static bool refuse_option(struct grctl *grctl, const char *word)
{
    const struct option_row *known = find_option(optopt);
    if (known) {
        return grctl_fail(grctl, EXIT_USAGE, "--%s takes no value", known->name);
    }
    const char letter[] = {'-', (char)optopt, '\0'};
    grctl_fail(grctl, EXIT_USAGE, "there is no option \"%s\"", optopt ? letter : word);
    for (size_t i = 0; i < OPTION_NAME_COUNT; i++) {
        grctl_list_choice(grctl, i, "--");
        buffer_append_string(&grctl->complaint, option_table[i].name);
    }
    return false;
}

static bool read_options(struct grctl *grctl, int count, char **words,
                         const struct option_row **unfinished)
{
    struct option long_options[OPTION_NAME_COUNT + 1] = {0};
    char letters[2 * OPTION_NAME_COUNT + 2] = ":";
    size_t letter_count = 1;
    for (int i = 0; i < OPTION_NAME_COUNT; i++) {
        const struct option_row *row = &option_table[i];
        long_options[i] = (struct option){row->name, row->value ? required_argument : no_argument,
                                          NULL, FIRST_ROW + i};
        if (row->letter) {
            letters[letter_count++] = row->letter;
        }
        if (row->letter && row->value) {
            letters[letter_count++] = ':';
        }
    }
    for (int code; (code = getopt_long(count, words, letters, long_options, NULL)) != -1;) {
        if (code == ':') {
            *unfinished = find_option(optopt);
            return grctl_fail(grctl, EXIT_USAGE, "%s needs a value", words[optind - 1]);
        }
        const struct option_row *row = find_option(code);
        if (!row) {
            return refuse_option(grctl, words[optind - 1]);
        }
        grctl->options[row - option_table] = row->value ? optarg : "";
    }
    return true;
}

bool command_line_read(struct grctl *grctl, int count, char **words,
                       const struct option_row **unfinished)
{
    if (!read_options(grctl, count, words, unfinished)) {
        return false;
    }
    int first = optind;
    if (first < count && strcmp(words[first], "help") == 0) {
        grctl->options[OPTION_HELP] = "";
        first++;
    }
    if (first >= count) {
        return true;
    }
    grctl->command = command_find(words[first]);
    grctl->words = words + first + 1;
    grctl->word_count = count - first - 1;
    if (!grctl->command) {
        grctl_fail(grctl, EXIT_USAGE, "there is no command \"%s\"", words[first]);
        for (size_t i = 0; commands[i].name; i++) {
            grctl_list_choice(grctl, i, commands[i].name);
        }
    }
    return grctl->command;
}

bool command_line_check(struct grctl *grctl)
{
    const struct command_row *command = grctl->command;
    for (enum option_name option = 0; option < OPTION_NAME_COUNT; option++) {
        if (grctl->options[option] && !command_takes(command, option)) {
            return grctl_fail(grctl, EXIT_USAGE, "%s does not take --%s", command->name,
                              option_table[option].name);
        }
    }
    if (grctl->word_count > command->most_words) {
        return grctl_fail(grctl, EXIT_USAGE, "%s did not expect \"%s\"", command->name,
                          grctl->words[command->most_words]);
    }
    return grctl->word_count >= command->least_words ||
           grctl_fail(grctl, EXIT_USAGE, "%s needs %s", command->name, command->usage);
}

char *command_line_split(char *word)
{
    strsep(&word, "=");
    return word;
}

void command_line_print_usage(struct buffer *out, const struct command_row *command)
{
    if (!command) {
        buffer_append_string(out, "Usage: grctl [--address PATH|URL] [--json] [COMMAND]\n");
        return;
    }
    buffer_format(out, "Usage: grctl %s", command->name);
    for (enum option_name option = 0; option < OPTION_NAME_COUNT; option++) {
        const struct option_row *row = &option_table[option];
        if (command->options & 1U << option) {
            buffer_format(out, " [--%s%s%s]", row->name, row->value ? " " : "",
                          row->value ? row->value : "");
        }
    }
    buffer_format(out, "%s%s\n", *command->usage ? " " : "", command->usage);
}

// Ends the entry that began at `start` with its meaning.
static void print_meaning(struct buffer *out, size_t start, const char *meaning)
{
    size_t width = min_u64(out->size - start, TERM_WIDTH + 2);
    buffer_format(out, "%*s%s\n", (int)(TERM_WIDTH + 4 - width), "", meaning);
}

static void print_option(struct buffer *out, const struct option_row *row)
{
    size_t start = out->size;
    const char letter[] = {'-', row->letter, ',', ' ', '\0'};
    buffer_format(out, "  %s--%s %s", row->letter ? letter : "", row->name,
                  row->value ? row->value : "");
    print_meaning(out, start, row->help);
}

static void print_takers(struct buffer *out, enum option_name option)
{
    size_t count = 0;
    for (const struct command_row *command = commands; command->name; command++) {
        if (command->options & 1U << option) {
            buffer_format(out, "%*s%s", count ? 0 : TERM_WIDTH + 4, "", count ? ", " : "(for ");
            buffer_append_string(out, command->name);
            count++;
        }
    }
    buffer_append_string(out, count ? ")\n" : "");
}

static void print_command_help(struct buffer *out, const struct command_row *command)
{
    buffer_format(out, "\n%c%s.\n\nOptions:\n", toupper((unsigned char)*command->help),
                  command->help + 1);
    for (enum option_name option = 0; option < OPTION_HELP; option++) {
        if (command_takes(command, option)) {
            print_option(out, &option_table[option]);
        }
    }
    buffer_append_string(out, "\n\"man grctl\" says more.\n");
}

void command_line_print_help(struct buffer *out, const struct command_row *command)
{
    command_line_print_usage(out, command);
    if (command) {
        print_command_help(out, command);
        return;
    }
    buffer_format(out, "\nCommands (%s is the default):\n", commands->name);
    for (command = commands; command->name; command++) {
        size_t start = out->size;
        buffer_format(out, "  %s %s", command->name, command->usage);
        print_meaning(out, start, command->help);
    }
    buffer_append_string(out, "\nOptions:\n");
    for (enum option_name option = 0; option < OPTION_NAME_COUNT; option++) {
        print_option(out, &option_table[option]);
        print_takers(out, option);
    }
    buffer_append_string(
        out, "\nA TIME is in seconds, or has a unit: 500ms, 30s, 5min, 1h.\n"
             "The address defaults to $GRD_ADDRESS, else the user's socket, else the system's.\n"
             "Over TCP, $GRD_TOKEN holds the token. For wss://, $GRD_CA_FILE may name the\n"
             "authorities to trust.\n\n"
             "Exit status: 0 done, 1 refused, 2 bad usage, 3 no daemon, 4 not allowed,\n"
             "5 not found.\n");
}
