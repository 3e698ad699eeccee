// Shell completion. The scripts in completions/ only call `grctl --complete WORD...`, with the
// words so far and last the one being typed. It prints a line for each candidate: the word, a tab
// and a description. It exits with COMPLETION_WANTS_FILE where the shell should complete a file's
// name.
#pragma once

#include "clients/grctl/grctl.h"

#define COMPLETION_WANTS_FILE EXIT_REFUSED

struct completion {
    struct grctl *grctl; // with the words before the one being typed
    // If that has the form KEY=VALUE, then the key; else NULL.
    const char *key;
    const char *typed; // or its value
    bool wants_file;
    struct buffer out;
};

typedef void completer(struct completion *completion);

// `words` starts with "--complete".
void completion_run(struct grctl *grctl, int count, char **words);

// Keeps a word that starts with what was typed.
void completion_offer(struct completion *completion, const char *word, const char *description);
// Asks the daemon, and offers the member `key` of each item in the reply's `list`.
void completion_offer_listed(struct completion *completion, const char *operation,
                             struct buffer *members, const char *list, const char *key,
                             const char *description_key);

completer complete_file;
