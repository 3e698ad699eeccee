#include "base/text.h"

#include <stdio.h>

uint32_t text_code_point(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t point = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        point = point << 6 | (bytes[i] & 0x3f);
    }
    return point;
}

// The joiners U+200C and U+200D and the variation selectors pass, since scripts are spelled with
// them.
bool text_is_control(uint32_t point)
{
    static const uint32_t ranges[][2] = {
        {0x00, 0x1f},       // C0
        {0x7f, 0x9f},       // DEL and C1
        {0xad, 0xad},       // soft hyphen
        {0x61c, 0x61c},     // Arabic letter mark
        {0x180e, 0x180e},   // Mongolian vowel separator
        {0x200b, 0x200b},   // zero width space
        {0x200e, 0x200f},   // marks of direction
        {0x2028, 0x202e},   // line and paragraph separators, embeddings and overrides
        {0x2060, 0x206f},   // invisible operators, isolates and shaping controls
        {0xfeff, 0xfeff},   // byte order mark
        {0xfff9, 0xfffb},   // annotations
        {0xe0000, 0xe007f}, // tags
    };
    for (size_t i = 0; i < COUNT_OF(ranges) && point >= ranges[i][0]; i++) {
        if (point <= ranges[i][1]) {
            return true;
        }
    }
    return false;
}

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
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
    }
    uint32_t point = text_code_point(text, length);
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || is_surrogate ? 0 : length;
}

void text_append_printable(struct buffer *buffer, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        const unsigned char *bytes = (const unsigned char *)text;
        size_t length = text_character_size(text, left);
        if (length == 0 || text_is_control(text_code_point(text, length))) {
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
