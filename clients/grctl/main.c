// grctl looks at and steers a running daemon. commands.c lists what it can do.
#include "clients/grctl/command_line.h"

#include <locale.h>
#include <stdio.h>

static bool run(struct grctl *grctl, int count, char **words)
{
    const struct option_row *unfinished;
    if (!command_line_read(grctl, count, words, &unfinished)) {
        return false;
    }
    struct buffer out = {0};
    if (grctl->options[OPTION_HELP]) {
        command_line_print_help(&out, grctl->command);
        return grctl_write(grctl, &out);
    }
    if (grctl->options[OPTION_VERSION]) {
        buffer_format(&out, "grctl %s\n", grd_version());
        return grctl_write(grctl, &out);
    }
    grctl->command = grctl->command ? grctl->command : commands;
    return command_line_check(grctl) && grctl->command->run(grctl);
}

static void report(struct grctl *grctl)
{
    grctl_remark("%s", buffer_string(&grctl->complaint));
    if (grctl->status == EXIT_USAGE) {
        struct buffer usage = {0};
        command_line_print_usage(&usage, grctl->command);
        fputs(buffer_string(&usage), stderr);
        buffer_fini(&usage);
    }
}

int main(int argc, char **argv)
{
    // Names come in UTF-8 and are printed so, whatever the locale.
    setlocale(LC_CTYPE, "C.UTF-8");
    struct grctl grctl = {0};
    if (argc > 2 && strcmp(argv[1], "--complete") == 0) {
        completion_run(&grctl, argc - 1, argv + 1);
    } else if (!run(&grctl, argc, argv)) {
        report(&grctl);
    }
    int status = (int)grctl.status;
    grctl_disconnect(&grctl);
    return status;
}
