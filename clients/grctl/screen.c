#include "clients/grctl/screen.h"

#include "base/clock.h"
#include "clients/grctl/layout.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

// The alternate screen, without a cursor or wrapping; and back.
#define ENTER "\x1b[?1049h\x1b[?25l\x1b[?7l"
#define LEAVE "\x1b[?7h\x1b[?25h\x1b[?1049l"
#define HOME "\x1b[H"
#define CLEAR_LINE "\x1b[K"
#define CLEAR_BELOW "\x1b[J"

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};

// Signal handlers need these.
static bool has_keyboard;
static struct termios usual_modes;
static sigset_t usual_mask;

static void put(const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ssize_t size = write(STDOUT_FILENO, text, left);
        if (size < 0 && errno != EINTR) {
            return;
        }
        text += size > 0 ? size : 0;
        left -= size > 0 ? (size_t)size : 0;
    }
}

static void take(void)
{
    if (has_keyboard) {
        struct termios modes = usual_modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    put(ENTER);
}

static void give_back(void)
{
    put(LEAVE);
    if (has_keyboard) {
        tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
    }
}

// A signal that was ignored, as under nohup, stays so.
static void handle(int signal_number, void (*handler)(int))
{
    struct sigaction action;
    sigaction(signal_number, NULL, &action);
    if (action.sa_handler != SIG_IGN) {
        action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | SA_NODEFER};
        sigaction(signal_number, &action, NULL);
    }
}

// Lets the signal end or stop the process, with the terminal as it was.
static void step_aside(int signal_number)
{
    int saved_errno = errno;
    give_back();
    handle(signal_number, SIG_DFL);
    raise(signal_number);
    handle(signal_number, step_aside);
    take();
    raise(SIGWINCH);
    errno = saved_errno;
}

// Its only effect is to end ppoll().
static void wake(int signal_number)
{
    (void)signal_number;
}

static void handle_all(void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        handle(ending_signals[i], handler);
    }
    handle(SIGTSTP, handler);
}

bool screen_is_available(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

void screen_open(void)
{
    has_keyboard = tcgetattr(STDIN_FILENO, &usual_modes) == 0;
    // Held back but for the wait, so that no resize comes between drawing and waiting unnoticed.
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, &usual_mask);
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = wake}, NULL);
    handle_all(step_aside);
    take();
}

void screen_close(void)
{
    give_back();
    handle_all(SIG_DFL);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++) {
        count++;
    }
    return count;
}

static void draw(const char *text)
{
    struct room room = layout_room(STDOUT_FILENO);
    size_t line_count = count_lines(text);
    size_t shown_count = line_count > room.rows ? room.rows - 1 : line_count;
    struct buffer out = {0};
    buffer_append_string(&out, HOME);
    for (size_t i = 0; i < shown_count; i++) {
        // Clearing comes first: after a full line it would take the last character.
        buffer_format(&out, CLEAR_LINE "%.*s%s", (int)layout_fit(text, room.columns), text,
                      i + 1 < room.rows ? "\n" : "");
        text = strchr(text, '\n') + 1;
    }
    if (shown_count < room.rows) {
        buffer_append_string(&out, CLEAR_BELOW);
    }
    if (shown_count < line_count) {
        buffer_format(&out, "(%zu more lines)", line_count - shown_count);
    }
    put(buffer_string(&out));
    buffer_fini(&out);
}

// A terminal that has gone away counts too.
static bool wants_to_quit(void)
{
    char keys[64];
    ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));
    return count <= 0 || memchr(keys, 'q', (size_t)count) || memchr(keys, 'Q', (size_t)count);
}

bool screen_show(const char *text, uint64_t until_ns)
{
    struct pollfd keyboard = {.fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN};
    for (int ready_count = -1; ready_count != 0;) {
        if (ready_count < 0) {
            draw(text);
        } else if (wants_to_quit()) {
            return false;
        }
        uint64_t left_ns = until_ns - min_u64(until_ns, clock_now_ns());
        struct timespec left = {(time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S)};
        ready_count = ppoll(&keyboard, 1, &left, &usual_mask);
    }
    return true;
}
