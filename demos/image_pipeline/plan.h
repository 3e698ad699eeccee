// The pipeline as data: the planes of one colour channel, and the 14 launches that fill them, in
// plain order. Nothing here says what may overlap. The demo sends these launches to grd, and the
// benchmark also runs them on the bare driver.
#pragma once

#include "base/embedded.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLAN_THREADS 256 // in every block
#define PLAN_MAX_ARGUMENTS 6
#define PLAN_MAX_CHANNELS 3
#define PLAN_CURVE_SIZE 256
#define PLAN_DEFAULT_AMOUNT 30

// kernels.cu.
extern const struct embedded_file plan_sources[];
// Its kernels, ending with NULL.
extern const char *const plan_kernels[];

// Each step is named after the plane that it writes.
enum plan_step {
    STEP_SMALL,
    STEP_LARGE,
    STEP_SOFT,
    STEP_FINE,
    STEP_FINE_MINIMA,
    STEP_FINE_MAXIMA,
    STEP_FINE_STRETCHED,
    STEP_COARSE,
    STEP_COARSE_MINIMA,
    STEP_COARSE_MAXIMA,
    STEP_COARSE_STRETCHED,
    STEP_SHARP,
    STEP_MIXED,
    STEP_OUTPUT,
    STEP_COUNT
};

enum plan_plane {
    PLANE_INPUT,
    PLANE_CURVE,
    PLANE_SMALL,
    PLANE_LARGE,
    PLANE_SOFT,
    PLANE_FINE,
    PLANE_FINE_MINIMA,
    PLANE_FINE_MAXIMA,
    PLANE_COARSE,
    PLANE_COARSE_MINIMA,
    PLANE_COARSE_MAXIMA,
    PLANE_SHARP,
    PLANE_MIXED,
    PLANE_OUTPUT,
    PLANE_COUNT
};

struct plan_argument {
    enum {
        ARGUMENT_END,
        ARGUMENT_PLANE,
        ARGUMENT_RESULT, // a plane that is wholly overwritten
        ARGUMENT_INTEGER,
        ARGUMENT_REAL,
    } kind;
    union {
        enum plan_plane plane;
        int32_t integer;
        float real;
    };
};

struct plan_launch {
    const char *kernel;
    uint32_t blocks;
    struct plan_argument arguments[PLAN_MAX_ARGUMENTS + 1];
};

struct plan {
    size_t pixel_count;
    size_t channel_count; // 1 for grey, 3 for colour
    struct {
        size_t count;
        bool holds_bytes; // else floats
    } planes[PLANE_COUNT];
    struct plan_launch launches[STEP_COUNT];
    uint8_t curves[PLAN_MAX_CHANNELS][PLAN_CURVE_SIZE];
};

// The image has at least one pixel and fewer than 2^31. `amount` is the strength of sharpening.
void plan_init(struct plan *plan, int width, int height, size_t channel_count, float amount);
