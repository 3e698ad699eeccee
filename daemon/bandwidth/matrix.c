#include "daemon/bandwidth/matrix.h"

#include "base/text.h"
#include "daemon/bandwidth/csv.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\xe2\x88\x92"
#define UNIT "GB/s"
// Beyond these, the unit is probably wrong.
#define MIN_RATE 0.001
#define MAX_RATE 100000.0

enum column {
    COLUMN_FROM,
    COLUMN_TO,
    COLUMN_BANDWIDTH,
    COLUMN_COUNT,
};

static const char *const column_names[COLUMN_COUNT] = {"From", "To", "Bandwidth"};

struct reading {
    struct csv_reader reader;
    struct csv_row row;
    size_t columns[COLUMN_COUNT];
    size_t header_width;
    struct matrix given;
    unsigned lines[MAX_PLACES][MAX_PLACES]; // that gave each rate
    unsigned link_count;
};

// A heading may end with the unit, as in "Bandwidth (GB/s)".
static bool is_heading(const char *cell, const char *name)
{
    if (strncasecmp(cell, name, strlen(name)) != 0) {
        return false;
    }
    cell += strlen(name);
    cell += strspn(cell, " _([");
    if (strncmp(cell, "Gb", 2) != 0 && strncasecmp(cell, UNIT, strlen(UNIT)) == 0) {
        cell += strlen(UNIT);
    }
    return cell[strspn(cell, ")]")] == '\0';
}

// Gives one bit for each column that the row names, and in `repeated` those that it names twice.
static unsigned find_columns(struct reading *reading, unsigned *repeated)
{
    unsigned found = 0;
    *repeated = 0;
    for (size_t i = 0; i < min_u64(reading->row.cell_count, CSV_MAX_CELLS); i++) {
        for (unsigned column = 0; column < COLUMN_COUNT; column++) {
            if (is_heading(csv_cell(&reading->row, i), column_names[column])) {
                reading->columns[column] = i;
                *repeated |= found & 1U << column;
                found |= 1U << column;
            }
        }
    }
    return found;
}

// Titles and notes may stand above it. The delimiter is the one with which it is a header.
static bool read_header(struct reading *reading, struct error *error)
{
    const unsigned all = (1U << COLUMN_COUNT) - 1;
    error_set(error, ERROR_BAD_REQUEST, "no line is the header From,To,Bandwidth");
    while (*reading->reader.rest) {
        struct csv_reader start = reading->reader;
        for (const char *delimiter = "|\t;,"; *delimiter; delimiter++) {
            struct error ignored;
            unsigned repeated = 0;
            reading->reader = start;
            reading->reader.delimiter = *delimiter;
            unsigned found = csv_read_row(&reading->reader, &reading->row, &ignored)
                                 ? find_columns(reading, &repeated)
                                 : 0;
            if (found == all) {
                reading->header_width = reading->row.cell_count;
                return !repeated || FAIL(error, ERROR_BAD_REQUEST, "line %u: two columns are %s",
                                         reading->row.line, column_names[__builtin_ctz(repeated)]);
            }
            if (__builtin_popcount(found) == COLUMN_COUNT - 1) {
                error_set(error, ERROR_BAD_REQUEST,
                          "line %u: the header lacks %s; it must name From, To and Bandwidth, "
                          "which is in " UNIT,
                          reading->row.line, column_names[__builtin_ctz(~found)]);
            }
        }
    }
    return false;
}

static bool refuse_cell(const struct reading *reading, enum column column, const char *why,
                        struct error *error)
{
    char start[41];
    snprintf(start, sizeof(start), "%s", csv_cell(&reading->row, reading->columns[column]));
    struct buffer shown = {0};
    text_append_printable(&shown, start);
    error_set(error, ERROR_BAD_REQUEST, "%s is \"%s\", %s", column_names[column],
              buffer_string(&shown), why);
    buffer_fini(&shown);
    return false;
}

// Whether a number could be whole, with its only mark between the thousands.
static bool may_be_grouped(const char *number)
{
    size_t digits = strspn(number, DIGITS);
    return digits >= 1 && digits <= 3 && number[0] != '0' && number[digits] &&
           strspn(number + digits + 1, DIGITS) == 3 && !number[digits + 4];
}

static bool read_number(const struct reading *reading, enum column column, double *value,
                        struct error *error)
{
    const char *at = csv_cell(&reading->row, reading->columns[column]);
    char number[40] = "";
    size_t size = 0;
    if (strncmp(at, MINUS_SIGN, strlen(MINUS_SIGN)) == 0) {
        number[size++] = '-';
        at += strlen(MINUS_SIGN);
    }
    while (*at && strchr(DIGITS "+-.,eE", *at) && size < sizeof(number) - 1) {
        number[size++] = *at++;
    }
    // Semicolons come from the places where the comma is the decimal mark.
    char foreign_mark = reading->reader.delimiter == ';' ? '.' : ',';
    if (strchr(number, foreign_mark) && may_be_grouped(number)) {
        return refuse_cell(reading, column,
                           "whose mark may be for thousands or for decimals; leave it out, or "
                           "give more or fewer decimals",
                           error);
    }
    char *comma = strchr(number, ',');
    if (comma) {
        *comma = '.';
    }
    char *end = NULL;
    *value = strtod(number, &end);
    bool has_unit = column == COLUMN_BANDWIDTH && strcmp(at + strspn(at, " "), UNIT) == 0;
    return (end != number && !*end && (!*at || has_unit)) ||
           refuse_cell(reading, column,
                       column == COLUMN_BANDWIDTH ? "not a plain number of " UNIT
                                                  : "not a device's number, or -1 for the host",
                       error);
}

static bool read_place(const struct reading *reading, enum column column, unsigned *place,
                       struct error *error)
{
    unsigned host = reading->given.host;
    double number = -1;
    if (strcasecmp(csv_cell(&reading->row, reading->columns[column]), "host") != 0 &&
        !read_number(reading, column, &number, error)) {
        return false;
    }
    if (number < -1 || number >= host || number != (int)number) {
        char why[80];
        snprintf(why, sizeof(why), "but the devices are 0 to %u, and the host is -1", host - 1);
        return refuse_cell(reading, column, why, error);
    }
    *place = number < 0 ? host : (unsigned)number;
    return true;
}

static bool read_link(struct reading *reading, struct error *error)
{
    const struct csv_row *row = &reading->row;
    if (row->cell_count > reading->header_width) {
        return FAIL(error, ERROR_BAD_REQUEST, "it has %zu cells, but the header has %zu%s",
                    row->cell_count, reading->header_width,
                    reading->reader.delimiter == ',' ? "; write decimals with a point" : "");
    }
    unsigned from = 0;
    unsigned to = 0;
    double rate = 0;
    if (!read_place(reading, COLUMN_FROM, &from, error) ||
        !read_place(reading, COLUMN_TO, &to, error)) {
        return false;
    }
    // Tools that measure all pairs list these too.
    if (from == to) {
        return true;
    }
    if (!read_number(reading, COLUMN_BANDWIDTH, &rate, error)) {
        return false;
    }
    if (rate < MIN_RATE || rate > MAX_RATE) {
        return refuse_cell(reading, COLUMN_BANDWIDTH, "not between 0.001 and 100000 " UNIT, error);
    }
    if (reading->lines[from][to] && reading->given.rates[from][to] != rate) {
        return FAIL(error, ERROR_BAD_REQUEST, "line %u gives the same link another bandwidth",
                    reading->lines[from][to]);
    }
    reading->given.rates[from][to] = rate;
    reading->lines[from][to] = row->line;
    reading->link_count++;
    return true;
}

static bool is_remark(const struct reading *reading)
{
    const struct csv_row *row = &reading->row;
    const char *first = csv_cell(row, 0);
    // A spreadsheet's #REF! or #N/A is no comment.
    bool is_comment =
        first[0] == '#' && (row->cell_count == 1 || !isupper((unsigned char)first[1]));
    // Files that were joined have the header again.
    return row->cell_count == 0 || is_comment ||
           is_heading(text_skip_mark(csv_cell(row, reading->columns[COLUMN_FROM])), "From");
}

static bool read_links(struct reading *reading, struct error *error)
{
    while (*reading->reader.rest) {
        if (!csv_read_row(&reading->reader, &reading->row, error) ||
            !(is_remark(reading) || read_link(reading, error))) {
            return FAIL_AT(error, "line %u: ", reading->row.line);
        }
    }
    return reading->link_count || FAIL(error, ERROR_BAD_REQUEST, "it lists no link");
}

bool matrix_read(struct matrix *matrix, const char *path, struct error *error)
{
    struct reading reading = {.given.host = matrix->host};
    struct buffer text = {0};
    bool is_read = csv_load(path, &text, error);
    reading.reader.rest = text_skip_mark(buffer_string(&text));
    is_read = is_read && read_header(&reading, error) && read_links(&reading, error);
    buffer_fini(&reading.row.text);
    buffer_fini(&text);
    for (unsigned from = 0; is_read && from <= matrix->host; from++) {
        for (unsigned to = 0; to <= matrix->host; to++) {
            if (reading.lines[from][to]) {
                matrix->rates[from][to] = reading.given.rates[from][to];
            } else if (reading.lines[to][from]) {
                matrix->rates[from][to] = reading.given.rates[to][from];
            }
        }
    }
    return is_read || FAIL_AT(error, "%.200s: ", path);
}

void matrix_format(const struct matrix *matrix, struct buffer *text)
{
    buffer_append_string(text, "From,To,Bandwidth\n");
    for (unsigned from = 0; from <= matrix->host; from++) {
        for (unsigned to = 0; to <= matrix->host; to++) {
            double rate = matrix->rates[from][to];
            if (rate > 0) {
                buffer_format(text, "%d,%d,%.4g\n", from == matrix->host ? -1 : (int)from,
                              to == matrix->host ? -1 : (int)to,
                              rate < MIN_RATE   ? MIN_RATE
                              : rate > MAX_RATE ? MAX_RATE
                                                : rate);
            }
        }
    }
}
