#include "demos/image_pipeline/exif.h"

#include <string.h>

#define MARKER_PREFIX 0xff
#define MARKER_EXIF 0xe1
#define MARKER_PIXELS 0xda
#define EXIF_SIGNATURE "Exif\0"
#define TAG_ORIENTATION 0x112
#define ENTRY_SIZE 12
#define PNG_SIGNATURE_SIZE 8

struct reader {
    const uint8_t *bytes;
    size_t size;
    bool is_little_endian;
};

// Gives 0 past the end.
static size_t read_number(const struct reader *reader, size_t offset, size_t size)
{
    size_t number = 0;
    for (size_t i = 0; offset + size <= reader->size && i < size; i++) {
        number =
            number << 8 | reader->bytes[offset + (reader->is_little_endian ? size - 1 - i : i)];
    }
    return number;
}

// EXIF data is a TIFF file: the byte order, a version, and the offset of a table of tags.
static size_t read_tag(const uint8_t *bytes, size_t size)
{
    struct reader tiff = {bytes, size, size > 0 && bytes[0] == 'I'};
    size_t table = read_number(&tiff, 4, 4);
    size_t count = read_number(&tiff, table, 2);
    for (size_t i = 0; i < count; i++) {
        size_t entry = table + 2 + i * ENTRY_SIZE;
        if (read_number(&tiff, entry, 2) == TAG_ORIENTATION) {
            return read_number(&tiff, entry + 8, 2);
        }
    }
    return 0;
}

// Each segment is a marker of two bytes, then a length that counts itself, then its data.
static size_t find_jpeg_tag(const uint8_t *file, size_t size)
{
    struct reader jpeg = {file, size, false};
    size_t at = 2;
    while (at + 4 <= size && file[at] == MARKER_PREFIX && file[at + 1] != MARKER_PIXELS) {
        if (file[at + 1] == MARKER_PREFIX) {
            at++; // padding
            continue;
        }
        size_t end = min_u64(at + 2 + read_number(&jpeg, at + 2, 2), size);
        size_t tiff = at + 4 + sizeof(EXIF_SIGNATURE);
        if (file[at + 1] == MARKER_EXIF && tiff <= end &&
            memcmp(file + at + 4, EXIF_SIGNATURE, sizeof(EXIF_SIGNATURE)) == 0) {
            return read_tag(file + tiff, end - tiff);
        }
        at = end;
    }
    return 0;
}

// Each chunk is a length, a name of four letters, its data and a checksum.
static size_t find_png_tag(const uint8_t *file, size_t size)
{
    struct reader png = {file, size, false};
    for (size_t at = PNG_SIGNATURE_SIZE; at + 8 <= size; at += 12 + read_number(&png, at, 4)) {
        if (memcmp(file + at + 4, "eXIf", 4) == 0) {
            return read_tag(file + at + 8, min_u64(read_number(&png, at, 4), size - at - 8));
        }
    }
    return 0;
}

struct orientation exif_find_orientation(const uint8_t *file, size_t size)
{
    static const struct orientation orientations[] = {
        [2] = {.mirrors_x = true},
        [3] = {.mirrors_x = true, .mirrors_y = true},
        [4] = {.mirrors_y = true},
        [5] = {.swaps_axes = true},
        [6] = {.swaps_axes = true, .mirrors_y = true},
        [7] = {.swaps_axes = true, .mirrors_x = true, .mirrors_y = true},
        [8] = {.swaps_axes = true, .mirrors_x = true},
    };
    bool is_jpeg = size && file[0] == MARKER_PREFIX;
    size_t tag = is_jpeg ? find_jpeg_tag(file, size) : find_png_tag(file, size);
    return orientations[tag < COUNT_OF(orientations) ? tag : 0];
}
