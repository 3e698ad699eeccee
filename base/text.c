#include "base/text.h"

#include <stdio.h>

size_t text_character_size(const char *text, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size) {
        return 0;
    }
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || is_surrogate ? 0 : length;
}

void text_append_printable(struct buffer *buffer, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        const unsigned char *bytes = (const unsigned char *)text;
        size_t length = text_character_size(text, left);
        bool is_control = bytes[0] < 0x20 || bytes[0] == 0x7f ||
                          (length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0);
        if (length == 0 || is_control) {
            buffer_format(buffer, "\\x%02x", bytes[0]);
            length = 1;
        } else {
            buffer_append(buffer, text, length);
        }
        text += length;
        left -= length;
    }
}

const char *text_skip_mark(const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    return strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}

struct size_text text_size(uint64_t size_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)size_bytes;
    size_t unit = 0;
    while (value >= 1024) {
        value /= 1024;
        unit++;
    }
    struct size_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", unit > 0, value, units[unit]);
    return result;
}
