#include "daemon/log.h"

#include "base/clock.h"
#include "base/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_LINES_PER_WINDOW 60
#define WINDOW_NS (60 * NS_PER_S)
// More than the program has.
#define MAX_KINDS 128

// The messages that have one format.
struct kind {
    const char *format;
    uint64_t window_end_ns;
    uint64_t count; // in that window
};

static const char *const component_names[] = {
#define X(constant, name) #name,
    LOG_COMPONENTS(X)
#undef X
};

static const char *const level_names[] = {"error", "warning", "info", "debug"};
// As in syslog.
static const int journal_priorities[] = {3, 4, 6, 7};

// Kept relative to the initial level, so that zero is right.
static atomic_int levels_above_warning[LOG_COMPONENT_COUNT];

void log_set_level(enum log_component component, enum log_level level)
{
    atomic_store(&levels_above_warning[component], (int)level - LEVEL_WARNING);
}

bool log_is_enabled(enum log_component component, enum log_level level)
{
    return (int)level - LEVEL_WARNING <=
           atomic_load_explicit(&levels_above_warning[component], memory_order_relaxed);
}

// Says what to add to the line, or gives false if it is left out.
static bool ration(const char *format, struct buffer *note)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct kind kinds[MAX_KINDS];
    uint64_t now_ns = clock_now_ns();
    pthread_mutex_lock(&lock);
    struct kind *kind = kinds;
    while (kind->format && kind->format != format && kind < kinds + MAX_KINDS - 1) {
        kind++;
    }
    uint64_t earlier_count = 0;
    if (now_ns >= kind->window_end_ns) {
        earlier_count = kind->count;
        *kind = (struct kind){.format = format, .window_end_ns = now_ns + WINDOW_NS};
    }
    uint64_t count = ++kind->count;
    pthread_mutex_unlock(&lock);
    if (earlier_count > MAX_LINES_PER_WINDOW) {
        buffer_format(note, " (%ju more like this were left out)",
                      earlier_count - MAX_LINES_PER_WINDOW);
    } else if (count == MAX_LINES_PER_WINDOW) {
        buffer_append_string(note, " (more like this are left out for up to a minute)");
    }
    return count <= MAX_LINES_PER_WINDOW;
}

// The journal has times of its own, and takes a priority from the start of each line.
static bool goes_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48] = "";
    if (stream && fstat(STDERR_FILENO, &status) == 0) {
        snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    }
    return own[0] && strcmp(stream, own) == 0;
}

void log_write(enum log_component component, enum log_level level, const char *format, ...)
{
    struct buffer note = {0};
    if (level != LEVEL_DEBUG && !ration(format, &note)) {
        return;
    }
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    struct timespec now;
    struct tm calendar;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &calendar));

    struct buffer line = {0};
    if (goes_to_journal()) {
        buffer_format(&line, "<%d>%s: ", journal_priorities[level], component_names[component]);
    } else {
        buffer_format(&line, "%s.%03ldZ %s %s: ", stamp, now.tv_nsec / 1000000, level_names[level],
                      component_names[component]);
    }
    text_append_printable(&line, message);
    buffer_append(&line, note.data, note.size);
    buffer_append_string(&line, "\n");
    fputs(buffer_string(&line), stderr);
    buffer_fini(&line);
    buffer_fini(&note);
}
