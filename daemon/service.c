#include "daemon/service.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

int service_open_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

int service_take_signal(int descriptor)
{
    struct signalfd_siginfo taken;
    return read(descriptor, &taken, sizeof(taken)) > 0 ? (int)taken.ssi_signo : 0;
}

bool service_adopt_listeners(struct listener *local, struct listener *remote, bool has_tls,
                             struct error *error)
{
    int count = sd_listen_fds(true);
    for (int descriptor = SD_LISTEN_FDS_START; count > 0; count--, descriptor++) {
        bool is_local = sd_is_socket(descriptor, AF_UNIX, SOCK_STREAM, true) > 0;
        struct listener *listener = is_local ? local : remote;
        if (listener->descriptor >= 0 ||
            (!is_local && sd_is_socket_inet(descriptor, AF_UNSPEC, SOCK_STREAM, true, 0) <= 0)) {
            return FAIL(error, ERROR_BAD_REQUEST,
                        "the socket unit may have one ListenStream= for a path and one for a port, "
                        "and needs Accept=no");
        }
        if (!listener_adopt(listener, descriptor, has_tls, error)) {
            return false;
        }
    }
    return true;
}

void service_notify(const char *state)
{
    sd_notify(false, state);
}

uint64_t service_watchdog_period_ms(void)
{
    uint64_t timeout_us = 0;
    return sd_watchdog_enabled(false, &timeout_us) > 0 ? max_u64(timeout_us / 4000, 1) : 0;
}
