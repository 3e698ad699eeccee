#include "daemon/compile/option.h"

#include <string.h>

const char *option_value(const char *option, const char *short_form, const char *long_form)
{
    if (strncmp(option, long_form, strlen(long_form)) == 0) {
        return option + strlen(long_form);
    }
    return strncmp(option, short_form, strlen(short_form)) == 0 ? option + strlen(short_form)
                                                                : NULL;
}

static const char *option_definition(const char *option)
{
    return option_value(option, "-D", "--define-macro=");
}

const char *option_macro(const char *option)
{
    const char *defined = option_definition(option);
    return defined ? defined : option_value(option, "-U", "--undefine-macro=");
}

void option_append_directive(struct buffer *text, const char *option)
{
    const char *macro = option_macro(option);
    if (option_definition(option)) {
        int length = (int)strcspn(macro, "=");
        buffer_format(text, "#line 1 \"options\"\n#define %.*s %s\n", length, macro,
                      macro[length] ? macro + length + 1 : "1");
    } else if (macro) {
        buffer_format(text, "#undef %s\n", macro);
    }
}
