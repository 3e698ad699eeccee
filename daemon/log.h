// The daemon's log: one line a message on standard error, with a level for each component. Any
// thread may log. Control characters are escaped, so clients' text is safe to pass. Clients can
// cause many of the messages, so but for debugging each kind is written only so often.
#pragma once

#include "base/common.h"

#define LOG_COMPONENTS(X) \
    X(MAIN, main)         \
    X(NET, net) X(API, api) X(SCHED, sched) X(MEMORY, memory) X(COMPILE, compile) X(DEVICE, device)

enum log_component {
#define X(constant, name) LOG_##constant,
    LOG_COMPONENTS(X)
#undef X
    LOG_COMPONENT_COUNT
};

enum log_level {
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_INFO,
    LEVEL_DEBUG,
};

// Until this is called, a component logs errors and warnings.
void log_set_level(enum log_component component, enum log_level level);
bool log_is_enabled(enum log_component component, enum log_level level);
void log_write(enum log_component component, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);

#define LOG_AT(component, level, ...) \
    (log_is_enabled(component, level) ? log_write(component, level, __VA_ARGS__) : (void)0)
#define log_error(component, ...) LOG_AT(component, LEVEL_ERROR, __VA_ARGS__)
#define log_warning(component, ...) LOG_AT(component, LEVEL_WARNING, __VA_ARGS__)
#define log_info(component, ...) LOG_AT(component, LEVEL_INFO, __VA_ARGS__)
#define log_debug(component, ...) LOG_AT(component, LEVEL_DEBUG, __VA_ARGS__)
