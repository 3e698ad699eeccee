#include "clients/grctl/completion.h"

#include "base/allocate.h"
#include "base/text.h"
#include "clients/grctl/command_line.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// How long a daemon that does not answer may hold up the shell.
#define PATIENCE_S 2

void completion_offer(struct completion *completion, const char *word, const char *description)
{
    struct buffer printable = {0};
    text_append_printable(&printable, word);
    // A word that had to be spelled out would name something else.
    if (strcmp(buffer_string(&printable), word) == 0 &&
        strncmp(word, completion->typed, strlen(completion->typed)) == 0) {
        if (completion->key) {
            buffer_format(&completion->out, "%s=", completion->key);
        }
        buffer_format(&completion->out, "%s\t", word);
        text_append_printable(&completion->out, description);
        buffer_append_string(&completion->out, "\n");
    }
    buffer_fini(&printable);
}

static void give_up(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_DONE);
}

void completion_offer_listed(struct completion *completion, const char *operation,
                             struct buffer *members, const char *list, const char *key,
                             const char *description_key)
{
    signal(SIGALRM, give_up);
    alarm(PATIENCE_S);
    cJSON *reply = grctl_ask(completion->grctl, operation, members);
    alarm(0);
    const cJSON *items = json_get(reply, list);
    const cJSON *item;
    cJSON_ArrayForEach(item, items) {
        struct buffer number = {0};
        buffer_append_unsigned(&number, number_of(item, key));
        completion_offer(completion, json_get_string(item, key, buffer_string(&number)),
                         text_of(item, description_key));
        buffer_fini(&number);
    }
    cJSON_Delete(reply);
}

void complete_file(struct completion *completion)
{
    completion->wants_file = true;
}

static void complete_option(struct completion *completion)
{
    for (enum option_name option = 0; option < OPTION_NAME_COUNT; option++) {
        const struct option_row *row = &option_table[option];
        if (!command_takes(completion->grctl->command, option)) {
            continue;
        }
        char *word = allocate_format("--%s", row->name);
        if (!completion->key) {
            completion_offer(completion, word, row->help);
        } else if (row->complete && strcmp(completion->key, word) == 0) {
            row->complete(completion);
        }
        free(word);
    }
}

static void complete_command(struct completion *completion)
{
    for (const struct command_row *command = commands; command->name; command++) {
        completion_offer(completion, command->name, command->help);
    }
}

static completer *choose_completer(struct grctl *grctl, int count, char **words)
{
    const struct option_row *unfinished = NULL;
    if (!command_line_read(grctl, count - 1, words, &unfinished)) {
        return unfinished ? unfinished->complete : NULL;
    }
    if (words[count - 1][0] == '-') {
        return complete_option;
    }
    if (!grctl->command) {
        return complete_command;
    }
    return grctl->word_count < grctl->command->most_words ? grctl->command->complete : NULL;
}

void completion_run(struct grctl *grctl, int count, char **words)
{
    char *last = words[count - 1];
    completer *complete = choose_completer(grctl, count, words);
    char *value = command_line_split(last);
    struct completion completion = {
        .grctl = grctl,
        .key = value ? last : NULL,
        .typed = value ? value : last,
    };
    if (complete) {
        complete(&completion);
    }
    grctl_write(grctl, &completion.out);
    grctl->status = completion.wants_file ? COMPLETION_WANTS_FILE : EXIT_DONE;
}
