#include "daemon/last_words.h"

#include "base/common.h"

#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_FRAMES 64
#define MAX_REPORT_S 5

static struct sigaction previous[NSIG];

// The heap may be what is broken, and the log allocates.
static void on_signal(int number)
{
    alarm(MAX_REPORT_S); // naming the frames takes the loader's lock, which may never come free
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    fprintf(stderr, "grd: ended by SIG%s in thread %s, at:\n", sigabbrev_np(number), thread);
    void *frames[MAX_FRAMES];
    backtrace_symbols_fd(frames, backtrace(frames, MAX_FRAMES), STDERR_FILENO);
    sigaction(number, &previous[number], NULL);
    raise(number);
}

void last_words_install(void)
{
    void *frame = NULL;
    backtrace(&frame, 1); // its first call loads a library
    const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], &action, &previous[numbers[i]]);
    }
}
