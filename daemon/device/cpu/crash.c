#include "daemon/device/cpu/crash.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    int number;
    const char *meaning;
    struct sigaction previous;
} signals[] = {
    {.number = SIGSEGV, .meaning = "an illegal memory access"},
    {.number = SIGBUS, .meaning = "a misaligned or illegal memory access"},
    {.number = SIGFPE, .meaning = "an integer division by zero or overflow"},
    {.number = SIGILL, .meaning = "an illegal instruction"},
    {.number = SIGTRAP, .meaning = "a trap"},
    {.number = SIGABRT, .meaning = "an abort"},
};

static _Thread_local struct crash *volatile watched_crash;
static _Thread_local struct outcome *volatile watched_outcome;

static size_t index_of(int number)
{
    size_t index = 0;
    while (signals[index].number != number) {
        index++;
    }
    return index;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    struct crash *crash = watched_crash;
    if (!watched_outcome) {
        // A fault repeats itself on return, but a signal that was sent does not.
        sigaction(number, &signals[index_of(number)].previous, NULL);
        if (info->si_code <= 0 || number == SIGTRAP) {
            raise(number);
        }
        return;
    }
    atomic_store(&watched_outcome->has_failed, true); // which stops its other blocks
    if (!atomic_flag_test_and_set(&crash->is_claimed)) {
        crash->mark = watched_outcome->command->mark;
        crash->signal_number = number;
        crash->address = info->si_addr;
        atomic_store(&crash->has_happened, true);
        crash->waker.wake(crash->waker.context);
    }
    for (;;) {
        pause();
    }
}

static void install_handlers(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigaction(signals[i].number, &action, &signals[i].previous);
    }
}

void crash_init(struct crash *crash, struct device_waker waker)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    *crash = (struct crash){.waker = waker, .is_claimed = ATOMIC_FLAG_INIT};
}

void crash_prepare_thread(void *stack)
{
    // A sanitizer may have given it one, and will want that back.
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = CRASH_STACK_SIZE}, NULL);
    }
}

void crash_watch(struct crash *crash, struct outcome *outcome)
{
    watched_crash = crash;
    watched_outcome = outcome;
}

const char *crash_describe(struct crash *crash)
{
    if (!atomic_load(&crash->has_happened)) {
        return NULL;
    }
    const char *meaning = signals[index_of(crash->signal_number)].meaning;
    if (crash->signal_number == SIGSEGV) {
        snprintf(crash->text, sizeof(crash->text), "%s, at address %#jx", meaning,
                 (uintmax_t)(uintptr_t)crash->address);
        return crash->text;
    }
    return meaning;
}
