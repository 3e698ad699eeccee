#include "daemon/bandwidth/csv.h"

#include "base/allocate.h"

#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>

// It is read on the loop's thread.
#define MAX_FILE_SIZE MIB
#define NO_BREAK_SPACE "\xc2\xa0"

static bool convert_from_utf16(struct buffer *text, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1) {
        return FAIL(error, ERROR_UNSUPPORTED, "this host cannot read UTF-16; save it as UTF-8");
    }
    struct buffer wide = *text;
    char *from = wide.data;
    size_t room = 2 * wide.size;
    *text = (struct buffer){0};
    char *to = allocated(buffer_extend(text, room));
    bool is_converted = iconv(converter, &from, &wide.size, &to, &room) != (size_t)-1;
    text->size -= room;
    iconv_close(converter);
    buffer_fini(&wide);
    return is_converted || FAIL(error, ERROR_BAD_REQUEST, "it is damaged UTF-16");
}

bool csv_load(const char *path, struct buffer *text, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        return FAIL(error, ERROR_NOT_FOUND, "%s", strerror(errno));
    }
    // A pipe or a terminal could block for ever.
    if (!S_ISREG(status.st_mode)) {
        return FAIL(error, ERROR_BAD_REQUEST, "it is not a regular file");
    }
    if ((uint64_t)status.st_size > MAX_FILE_SIZE) {
        return FAIL(error, ERROR_BAD_REQUEST, "it is larger than 1 MiB");
    }
    if (!buffer_append_file(text, path)) {
        return FAIL(error, ERROR_FAILED, "%s", strerror(errno));
    }
    const char *bytes = buffer_string(text);
    bool is_wide = strncmp(bytes, "\xff\xfe", 2) == 0 || strncmp(bytes, "\xfe\xff", 2) == 0;
    if (is_wide && !convert_from_utf16(text, error)) {
        return false;
    }
    // Old Windows programs end a file with this.
    text->size -= text->size && text->data[text->size - 1] == '\x1a';
    return strlen(buffer_string(text)) == text->size ||
           FAIL(error, ERROR_BAD_REQUEST, "it is not text; save it as CSV in UTF-8");
}

static size_t line_end_size(const char *text)
{
    // Python's csv module on Windows often writes two.
    size_t returns = text[0] != '\r' ? 0 : text[1] != '\r' ? 1 : 2;
    return text[returns] == '\n' ? returns + 1 : returns > 0;
}

static size_t space_size(const char *text, int delimiter)
{
    if (*text == ' ' || *text == '\t') {
        return *text != delimiter;
    }
    return strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) ? 0 : strlen(NO_BREAK_SPACE);
}

static bool read_cell(struct csv_reader *reader, struct buffer *text)
{
    size_t start = text->size;
    size_t end = start; // without the spaces behind it
    bool is_quoted = false;
    const char *at = reader->rest;
    while (*at && (is_quoted || (*at != reader->delimiter && !line_end_size(at)))) {
        size_t breaks = line_end_size(at);
        size_t spaces = breaks ? breaks : space_size(at, is_quoted ? '\0' : reader->delimiter);
        if (spaces) {
            buffer_append(text, " ", end > start);
            reader->line += breaks > 0;
            at += spaces;
        } else if (*at == '"' && (is_quoted ? at[1] != '"' : end == start)) {
            is_quoted = !is_quoted;
            at++;
        } else {
            buffer_append(text, at, 1);
            end = text->size;
            at += is_quoted && *at == '"' ? 2 : 1;
        }
    }
    text->size = end;
    buffer_append(text, "", 1);
    reader->rest = at;
    return !is_quoted;
}

bool csv_read_row(struct csv_reader *reader, struct csv_row *row, struct error *error)
{
    row->line = reader->line + 1;
    row->cell_count = row->text.size = 0;
    bool is_closed = true;
    for (size_t index = 0;; index++, reader->rest++) {
        size_t start = row->text.size;
        is_closed = read_cell(reader, &row->text);
        if (index < CSV_MAX_CELLS) {
            row->starts[index] = start;
        }
        if (row->text.size > start + 1) {
            row->cell_count = index + 1;
        }
        if (*reader->rest != reader->delimiter) {
            break;
        }
    }
    reader->rest += line_end_size(reader->rest);
    reader->line++;
    if (row->text.failed) {
        return FAIL(error, ERROR_OUT_OF_MEMORY, "there is no memory to read it");
    }
    return is_closed || FAIL(error, ERROR_BAD_REQUEST, "a quote is never closed");
}

const char *csv_cell(const struct csv_row *row, size_t index)
{
    return index < min_u64(row->cell_count, CSV_MAX_CELLS) ? row->text.data + row->starts[index]
                                                           : "";
}
