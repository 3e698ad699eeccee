// Reading the command line, and explaining it.
#pragma once

#include "clients/grctl/commands.h"

// Fills in the options, the command and its words. `command` stays NULL if none is named. If the
// line ends in an option that lacks its value, this fails and gives that option in `unfinished`.
bool command_line_read(struct grctl *grctl, int count, char **words,
                       const struct option_row **unfinished);
// Whether the command takes these options and so many words.
bool command_line_check(struct grctl *grctl);

// Takes a word of the form KEY=VALUE apart, in place. Gives the value, or NULL for any other word.
char *command_line_split(char *word);

void command_line_print_usage(struct buffer *out, const struct command_row *command);
// Of one command, or with NULL of all.
void command_line_print_help(struct buffer *out, const struct command_row *command);
