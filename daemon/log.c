#include "daemon/log.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

static const char *const component_names[] = {
#define X(constant, name) #name,
    LOG_COMPONENTS(X)
#undef X
};

static const char *const level_names[] = {"error", "warning", "info", "debug"};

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

void log_write(enum log_component component, enum log_level level, const char *format, ...)
{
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
    buffer_format(&line, "%s.%03ldZ %s %s: ", stamp, now.tv_nsec / 1000000, level_names[level],
                  component_names[component]);
    text_append_printable(&line, message);
    buffer_append_string(&line, "\n");
    fputs(buffer_string(&line), stderr);
    buffer_fini(&line);
}
