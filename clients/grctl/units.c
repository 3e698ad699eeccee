#include "clients/grctl/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"

static const struct {
    const char *name;
    double size_ms;
} units[] = {{"d", 86400e3}, {"h", 3600e3}, {"min", 60e3}, {"s", 1e3}, {"ms", 1}};

struct duration_text describe_duration(uint64_t duration_us)
{
    struct duration_text result;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double amount = (double)duration_us / 1e3 / units[i].size_ms;
        if (amount >= 1) {
            snprintf(result.text, sizeof(result.text), "%.1f %s", amount, units[i].name);
            return result;
        }
    }
    snprintf(result.text, sizeof(result.text), "%" PRIu64 " us", duration_us);
    return result;
}

bool read_number(struct grctl *grctl, const char *what, const char *text, uint64_t least,
                 uint64_t *number)
{
    *number = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, DIGITS)] || *number < least) {
        return grctl_fail(grctl, EXIT_USAGE, "%s cannot be \"%s\"; it takes a whole number%s", what,
                          text, least ? " above 0" : "");
    }
    return *number <= JSON_MAX_INTEGER ||
           grctl_fail(grctl, EXIT_USAGE, "%s cannot be as large as %s", what, text);
}

bool read_duration(struct grctl *grctl, const char *what, const char *text, uint64_t least_ms,
                   uint64_t *duration_ms)
{
    char *end;
    double amount = strtod(text, &end);
    // strtod() takes signs, exponents and hexadecimal too.
    bool is_plain = end != text && end == text + strspn(text, DIGITS ".");
    const char *unit = *end ? end + (*end == ' ') : "s";
    for (size_t i = 0; is_plain && i < COUNT_OF(units); i++) {
        double total_ms = round(amount * units[i].size_ms);
        if (strcmp(unit, units[i].name) == 0 && total_ms >= (double)least_ms &&
            total_ms <= UINT32_MAX) {
            *duration_ms = (uint64_t)total_ms;
            return true;
        }
    }
    return grctl_fail(grctl, EXIT_USAGE,
                      "%s cannot be \"%s\"; it takes a time such as 500ms, 30s, 5min or 1h, from "
                      "%" PRIu64 "ms to 49d",
                      what, text, least_ms);
}
