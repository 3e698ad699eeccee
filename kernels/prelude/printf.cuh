// printf for a GPU. The compiler turns each printf into a call of vprintf, which the driver would
// serve by writing to the daemon's standard output. This one appends a record to a buffer instead,
// and daemon/compile/output.c makes the text.
//
// A record is a run of 8-byte words: its size in words, the format, then one item for each
// argument. A number is one word. A string is its bytes and a NUL, padded to whole words.

#define GRD_OUTPUT_WORDS ((256 * 1024 - 16) / 8)

struct grd_output {
    unsigned long long grd_used; // words asked for, which may be more than there are
    unsigned long long grd_end;  // words in whole records
    unsigned long long grd_words[GRD_OUTPUT_WORDS];
};

extern "C" {
__device__ grd_output grd_output_buffer;
}

// Adds words to a record, or only counts them if it has no place yet.
struct grd_record {
    unsigned long long *grd_words;
    unsigned long long grd_count;
    unsigned long long grd_room; // another thread may lengthen a string once it has been counted

    __device__ void grd_add_word(unsigned long long grd_word)
    {
        if (grd_count < grd_room) {
            grd_words[grd_count] = grd_word;
        }
        grd_count++;
    }

    // With a precision, a string needs no terminator.
    __device__ void grd_add_string(const char *grd_text, unsigned grd_limit)
    {
        unsigned long long grd_word = 0;
#pragma unroll 1
        for (unsigned grd_at = 0; grd_at < grd_limit && grd_text[grd_at]; grd_at++) {
            grd_word |= (unsigned long long)(unsigned char)grd_text[grd_at] << grd_at % 8 * 8;
            if (grd_at % 8 == 7) {
                grd_add_word(grd_word);
                grd_word = 0;
            }
        }
        grd_add_word(grd_word);
    }
};

// The arguments lie one after another, each aligned to its size.
struct grd_arguments {
    const char *grd_bytes;
    unsigned grd_offset;
    int grd_count;

    __device__ unsigned long long grd_take(bool grd_is_wide)
    {
        grd_count++;
        grd_offset = grd_is_wide ? (grd_offset + 7) / 8 * 8 + 8 : grd_offset + 4;
        const char *grd_end = grd_bytes + grd_offset;
        return grd_is_wide ? ((const unsigned long long *)grd_end)[-1]
                           : ((const unsigned *)grd_end)[-1];
    }
};

// Adds the arguments of the conversion that starts at a '%', and gives its last character.
static __device__ const char *grd_add_conversion(grd_record &grd_to, const char *grd_at,
                                                 grd_arguments &grd_from)
{
    bool grd_is_wide = false;
    int grd_precision = -1;
    for (grd_at++;; grd_at++) {
        char grd_letter = *grd_at;
        char grd_lower = grd_letter | 0x20;
        if (grd_letter == '*') {
            unsigned long long grd_value = grd_from.grd_take(false);
            grd_to.grd_add_word(grd_value);
            grd_precision = grd_precision == 0 ? (int)grd_value : grd_precision;
        } else if (grd_letter == '.') {
            grd_precision = 0;
        } else if (grd_letter >= '0' && grd_letter <= '9') {
            if (grd_precision >= 0 && grd_precision < GRD_OUTPUT_WORDS * 8) {
                grd_precision = grd_precision * 10 + (grd_letter - '0');
            }
        } else if (grd_lower == 'l' || grd_letter == 'z' || grd_letter == 'j' ||
                   grd_letter == 't') {
            grd_is_wide = true;
        } else if (grd_letter == 's') {
            const char *grd_text = (const char *)grd_from.grd_take(true);
            grd_to.grd_add_string(grd_text ? grd_text : "(null)", (unsigned)grd_precision);
            return grd_at;
        } else if (grd_letter == 'p' || grd_lower == 'a' || grd_lower == 'e' || grd_lower == 'f' ||
                   grd_lower == 'g') {
            grd_to.grd_add_word(grd_from.grd_take(true));
            return grd_at;
        } else if (grd_letter == 'c' || grd_letter == 'd' || grd_letter == 'i' ||
                   grd_letter == 'o' || grd_letter == 'u' || grd_lower == 'x') {
            grd_to.grd_add_word(grd_from.grd_take(grd_is_wide && grd_letter != 'c'));
            return grd_at;
        } else if (grd_letter != '-' && grd_letter != '+' && grd_letter != ' ' &&
                   grd_letter != '#' && grd_letter != 'h') {
            return grd_letter ? grd_at : grd_at - 1;
        }
    }
}

extern "C" __device__ __noinline__ int vprintf(const char *grd_format, const char *grd_bytes)
{
    if (!grd_format) {
        return -1;
    }
    // The first pass counts the record's words and takes a place for them; the second fills it.
    for (grd_record grd_to = {};; grd_to.grd_count = 0) {
        grd_arguments grd_from = {grd_bytes, 0, 0};
        grd_to.grd_add_word(grd_to.grd_room);
        grd_to.grd_add_string(grd_format, ~0U);
        for (const char *grd_at = grd_format; *grd_at; grd_at++) {
            if (*grd_at == '%') {
                grd_at = grd_add_conversion(grd_to, grd_at, grd_from);
            }
        }
        if (grd_to.grd_room) {
            return grd_from.grd_count;
        }
        unsigned long long grd_start = atomicAdd(&grd_output_buffer.grd_used, grd_to.grd_count);
        if (grd_start + grd_to.grd_count > GRD_OUTPUT_WORDS) {
            return grd_from.grd_count;
        }
        atomicMax(&grd_output_buffer.grd_end, grd_start + grd_to.grd_count);
        grd_to.grd_words = grd_output_buffer.grd_words + grd_start;
        grd_to.grd_room = grd_to.grd_count;
    }
}

#undef GRD_OUTPUT_WORDS
