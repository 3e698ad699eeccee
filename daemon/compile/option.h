// Reads the options of a recipe that has been checked.
#pragma once

#include "base/buffer.h"

// The value of an option that has one of these two prefixes, else NULL.
const char *option_value(const char *option, const char *short_form, const char *long_form);

// The macro that an option defines or undefines, with any `=VALUE` behind it, else NULL.
const char *option_macro(const char *option);
// Appends such an option as a directive, and nothing for any other. So a macro can take effect
// after the preludes, whose own names it might otherwise replace.
void option_append_directive(struct buffer *text, const char *option);
