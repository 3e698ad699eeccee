// Reads the records that kernels/prelude/printf.cuh writes, and scans formats just as it does. A
// client's format never reaches the C library: each conversion is rebuilt from checked parts.
#include "daemon/compile/output.h"

#include <stdio.h>

#define WORD_SIZE sizeof(uint64_t)
#define OUTPUT_WORDS ((OUTPUT_BUFFER_SIZE - OUTPUT_HEADER_SIZE) / WORD_SIZE)
#define FLAGS "-+ #0"
#define MAX_WIDTH 4096

struct output_header {
    uint64_t asked_words;
    uint64_t written_words;
};

// Past its end, a record gives zeros and empty strings.
struct record {
    const char *data;
    size_t size;
};

struct conversion {
    char flags[sizeof(FLAGS)];
    int width;     // negative to pad on the right
    int precision; // negative for none
    unsigned bits; // of an integer
    char letter;
};

static uint64_t record_take_word(struct record *record)
{
    uint64_t word = 0;
    if (record->size >= WORD_SIZE) {
        memcpy(&word, record->data, WORD_SIZE);
        record->data += WORD_SIZE;
        record->size -= WORD_SIZE;
    }
    return word;
}

static const char *record_take_string(struct record *record)
{
    const char *text = record->data;
    size_t length = strnlen(text, record->size);
    if (length == record->size) {
        record->size = 0;
        return "";
    }
    record->data += round_up(length + 1, WORD_SIZE);
    record->size -= round_up(length + 1, WORD_SIZE);
    return text;
}

static int width_clamp(int width)
{
    return width > MAX_WIDTH ? MAX_WIDTH : width < -MAX_WIDTH ? -MAX_WIDTH : width;
}

// `format` stands after the '%'. Gives the conversion's last character, or the format's end.
static const char *conversion_parse(struct conversion *conversion, const char *format,
                                    struct record *record)
{
    *conversion = (struct conversion){.precision = -1, .bits = 32};
    int *number = &conversion->width;
    for (; *format; format++) {
        bool is_digit = *format >= '0' && *format <= '9';
        if (is_digit && (*format != '0' || *number != 0 || number == &conversion->precision)) {
            *number = width_clamp(*number * 10 + (*format - '0'));
        } else if (strchr(FLAGS, *format)) {
            if (!strchr(conversion->flags, *format)) {
                conversion->flags[strlen(conversion->flags)] = *format;
            }
        } else if (*format == '*') {
            *number = width_clamp((int32_t)record_take_word(record));
        } else if (*format == '.') {
            number = &conversion->precision;
            *number = 0;
        } else if (*format == 'h') {
            conversion->bits = conversion->bits == 16 ? 8 : 16;
        } else if (strchr("lLzjt", *format)) {
            conversion->bits = 64;
        } else {
            break;
        }
    }
    conversion->letter = *format;
    return format;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

// False if the letter is none that printf has on a GPU.
static bool conversion_print(const struct conversion *conversion, struct record *record,
                             struct buffer *text)
{
    char letter = conversion->letter;
    if (letter == '\0' || !strchr("diouxXaAeEfFgGcps", letter)) {
        return false;
    }
    char format[16];
    snprintf(format, sizeof(format), "%%%s*.*%s%c", conversion->flags,
             strchr("diouxX", letter) ? "ll" : "", letter);
    int width = conversion->width;
    int precision = conversion->precision;
    if (letter == 's') {
        // The device has cut the string to its precision.
        buffer_format(text, format, width, -1, record_take_string(record));
        return true;
    }
    uint64_t word = record_take_word(record);
    unsigned spare_bits = 64 - conversion->bits;
    if (letter == 'c') {
        buffer_format(text, format, width, -1, (int)(unsigned char)word);
    } else if (letter == 'p') {
        buffer_format(text, format, width, -1, (void *)(uintptr_t)word);
    } else if (strchr("di", letter)) {
        buffer_format(text, format, width, precision,
                      (long long)(word << spare_bits) >> spare_bits);
    } else if (strchr("ouxX", letter)) {
        buffer_format(text, format, width, precision,
                      (unsigned long long)(word << spare_bits) >> spare_bits);
    } else {
        double value;
        memcpy(&value, &word, sizeof(value));
        buffer_format(text, format, width, precision, value);
    }
    return true;
}

#pragma GCC diagnostic pop

// Stops soon after the text has passed `limit`.
static void record_print(struct record *record, struct buffer *text, size_t limit)
{
    const char *format = record_take_string(record);
    while (text->size <= limit) {
        const char *percent = strchrnul(format, '%');
        buffer_append(text, format, (size_t)(percent - format));
        if (*percent == '\0') {
            return;
        }
        struct conversion conversion;
        format = conversion_parse(&conversion, percent + 1, record);
        format += *format != '\0';
        if (conversion.letter == '%') {
            buffer_append(text, "%", 1);
        } else if (!conversion_print(&conversion, record, text)) {
            buffer_append(text, percent, (size_t)(format - percent));
        }
    }
}

void output_format(const void *records, struct buffer *text)
{
    struct output_header header;
    memcpy(&header, records, sizeof(header));
    struct record rest = {(const char *)records + OUTPUT_HEADER_SIZE,
                          min_u64(header.written_words, OUTPUT_WORDS) * WORD_SIZE};
    size_t start = text->size;
    size_t limit = start + OUTPUT_MAX_TEXT - sizeof(OUTPUT_LOST_LINE);
    bool is_whole = header.asked_words == header.written_words;
    while (rest.size > 0 && text->size <= limit) {
        // A record's size counts its own word.
        uint64_t words = record_take_word(&rest) - 1;
        if (words > rest.size / WORD_SIZE) {
            is_whole = false;
            break;
        }
        struct record record = {rest.data, words * WORD_SIZE};
        rest.data += record.size;
        rest.size -= record.size;
        record_print(&record, text, limit);
    }
    if (!is_whole || text->size > limit) {
        text->size = min_u64(text->size, limit);
        if (text->size > start && text->data[text->size - 1] != '\n') {
            buffer_append(text, "\n", 1);
        }
        buffer_append_string(text, OUTPUT_LOST_LINE);
    }
}
