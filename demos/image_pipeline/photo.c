#include "demos/image_pipeline/photo.h"

#include "base/allocate.h"
#include "base/buffer.h"
#include "demos/image_pipeline/exif.h"

#include <err.h>
#include <limits.h>
#include <stb_image.h>
#include <stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define JPEG_QUALITY 92

static bool starts_with(const struct buffer *file, const char *signature)
{
    return file->size >= strlen(signature) && memcmp(file->data, signature, strlen(signature)) == 0;
}

static size_t count_channels(const struct photo *photo)
{
    return photo->colour_count + photo->has_alpha;
}

static size_t count_pixels(const struct photo *photo)
{
    return (size_t)photo->width * (size_t)photo->height;
}

// `stored` has its channels interleaved.
static void split_upright(struct photo *photo, const uint8_t *stored, struct orientation turn)
{
    size_t width = (size_t)(turn.swaps_axes ? photo->height : photo->width);
    size_t height = count_pixels(photo) / width;
    size_t channel_count = count_channels(photo);
    uint8_t *upright = photo->pixels;
    for (size_t y = 0; y < (size_t)photo->height; y++) {
        for (size_t x = 0; x < (size_t)photo->width; x++, upright++) {
            size_t column = turn.swaps_axes ? y : x;
            size_t row = turn.swaps_axes ? x : y;
            column = turn.mirrors_x ? width - 1 - column : column;
            row = turn.mirrors_y ? height - 1 - row : row;
            const uint8_t *pixel = stored + (row * width + column) * channel_count;
            for (size_t channel = 0; channel < channel_count; channel++) {
                upright[channel * width * height] = pixel[channel];
            }
        }
    }
}

void photo_load(struct photo *photo, const char *path)
{
    struct buffer file = {0};
    if (!buffer_append_file(&file, path)) {
        err(EXIT_FAILURE, "cannot read %s", path);
    }
    // stb knows further formats, and one has no signature: it would find pixels in almost anything.
    bool is_jpeg = starts_with(&file, "\xff\xd8\xff");
    if (!is_jpeg && !starts_with(&file, "\x89PNG\r\n\x1a\n")) {
        errx(EXIT_FAILURE, "%s is not a PNG or JPEG image", path);
    }

    const uint8_t *bytes = (const uint8_t *)file.data;
    int width;
    int height;
    int channel_count;
    uint8_t *stored = stbi_load_from_memory(bytes, (int)min_u64(file.size, INT_MAX), &width,
                                            &height, &channel_count, 0);
    if (!stored) {
        errx(EXIT_FAILURE, "%s is damaged, too large, or an unusual kind of %s", path,
             is_jpeg ? "JPEG" : "PNG");
    }
    struct orientation turn = exif_find_orientation(bytes, file.size);
    *photo = (struct photo){
        .width = turn.swaps_axes ? height : width,
        .height = turn.swaps_axes ? width : height,
        .colour_count = channel_count < 3 ? 1 : 3,
        .has_alpha = channel_count % 2 == 0,
    };
    photo->pixels = allocate_array(count_pixels(photo), count_channels(photo));
    split_upright(photo, stored, turn);
    stbi_image_free(stored);
    buffer_fini(&file);
}

// stb's own file functions do not notice a full disk.
static void write_to_file(void *file, void *data, int size)
{
    fwrite(data, 1, (size_t)size, file);
}

void photo_save(const struct photo *photo, const char *path)
{
    size_t channel_count = count_channels(photo);
    size_t pixel_count = count_pixels(photo);
    uint8_t *joined = allocate_array(pixel_count, channel_count);
    for (size_t channel = 0; channel < channel_count; channel++) {
        for (size_t i = 0; i < pixel_count; i++) {
            joined[i * channel_count + channel] = photo->pixels[channel * pixel_count + i];
        }
    }

    FILE *file = fopen(path, "wb");
    if (!file) {
        err(EXIT_FAILURE, "cannot write %s", path);
    }
    const char *suffix = strrchr(path, '.');
    bool is_jpeg = suffix && (strcasecmp(suffix, ".jpg") == 0 || strcasecmp(suffix, ".jpeg") == 0);
    int is_encoded = is_jpeg
                         ? stbi_write_jpg_to_func(write_to_file, file, photo->width, photo->height,
                                                  (int)channel_count, joined, JPEG_QUALITY)
                         : stbi_write_png_to_func(write_to_file, file, photo->width, photo->height,
                                                  (int)channel_count, joined, 0);
    if (!is_encoded || ferror(file) || fclose(file) != 0) {
        err(EXIT_FAILURE, "cannot write %s", path);
    }
    free(joined);
}
