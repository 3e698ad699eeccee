#include "clients/grctl/layout.h"

#include <sys/ioctl.h>
#include <wchar.h>

struct room layout_room(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) {
        return (struct room){SIZE_MAX, SIZE_MAX};
    }
    // A serial line does not know its size.
    return (struct room){size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24};
}

// Moves past one character, and gives its width. One that the C library does not know takes a
// column.
static size_t advance(const char **text)
{
    wchar_t character;
    size_t available = strnlen(*text, 4);
    size_t size = mbrtowc(&character, *text, available, &(mbstate_t){0});
    bool is_known = size <= available;
    *text += is_known ? size : 1;
    return is_known && wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;
}

size_t layout_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        width += advance(&text);
    }
    return width;
}

size_t layout_fit(const char *text, size_t columns)
{
    const char *end = text;
    size_t width = 0;
    for (const char *next = text; *next && *next != '\n'; end = next) {
        width += advance(&next);
        if (width > columns) {
            break;
        }
    }
    return (size_t)(end - text);
}

void layout_wrap(struct buffer *out, const char *text, size_t indent, size_t limit)
{
    for (size_t size; text[size = layout_fit(text, limit - min_u64(indent, limit))];) {
        const char *space = memrchr(text, ' ', size + 1);
        space = space ? space : strchr(text + size, ' ');
        if (!space) {
            break;
        }
        buffer_format(out, "%.*s\n%*s", (int)(space - text), text, (int)indent, "");
        text = space + 1;
    }
    buffer_append_string(out, text);
}
