#include "demos/image_pipeline/plan.h"

#include "base/common.h"

#include <math.h>
#include <string.h>

#define TILE 32 // as in kernels.cu
// A striding thread takes at least so many pixels, in a grid that about fills a large GPU.
#define MIN_PIXELS_PER_THREAD 8
#define MAX_STRIDING_BLOCKS 1024

const char *const plan_kernels[] = {"blur7",   "blur9",   "sobel", "minimum", "maximum",
                                    "stretch", "sharpen", "mix",   "tone",    NULL};

// clang-format off
#define USE(name) {ARGUMENT_PLANE, .plane = PLANE_##name}
#define MAKE(name) {ARGUMENT_RESULT, .plane = PLANE_##name}
#define INTEGER(value) {ARGUMENT_INTEGER, .integer = (int32_t)(value)}
#define REAL(value) {ARGUMENT_REAL, .real = (value)}
// clang-format on

// A gentle S adds contrast. In colour, red is lifted and blue lowered for a warmer light.
static void make_curve(uint8_t *curve, double gamma)
{
    for (int i = 0; i < PLAN_CURVE_SIZE; i++) {
        double value = i / 255.0;
        double eased = value * value * (3 - 2 * value);
        curve[i] = (uint8_t)lround(255 * pow(0.7 * value + 0.3 * eased, gamma));
    }
}

static uint32_t divide_up(size_t size, size_t step)
{
    return (uint32_t)((size + step - 1) / step);
}

void plan_init(struct plan *plan, int width, int height, size_t channel_count, float amount)
{
    size_t pixels = (size_t)width * (size_t)height;
    uint32_t tiles = divide_up((size_t)width, TILE) * divide_up((size_t)height, TILE);
    uint32_t blocks = (uint32_t)min_u64(
        divide_up(pixels, (size_t)PLAN_THREADS * MIN_PIXELS_PER_THREAD), MAX_STRIDING_BLOCKS);
    const struct plan_argument across = INTEGER(width);
    const struct plan_argument down = INTEGER(height);
    const struct plan_argument count = INTEGER(pixels);
    const struct plan_argument partials = INTEGER(blocks);

    // clang-format off
    const struct plan_launch launches[STEP_COUNT] = {
        [STEP_SMALL] = {"blur7", tiles, {USE(INPUT), MAKE(SMALL), across, down, REAL(0.1F)}},
        [STEP_LARGE] = {"blur9", tiles, {USE(INPUT), MAKE(LARGE), across, down, REAL(20)}},
        [STEP_SOFT] = {"blur7", tiles, {USE(INPUT), MAKE(SOFT), across, down, REAL(5)}},

        [STEP_FINE] = {"sobel", tiles, {USE(SMALL), MAKE(FINE), across, down}},
        [STEP_FINE_MINIMA] = {"minimum", blocks, {USE(FINE), MAKE(FINE_MINIMA), count}},
        [STEP_FINE_MAXIMA] = {"maximum", blocks, {USE(FINE), MAKE(FINE_MAXIMA), count}},
        [STEP_FINE_STRETCHED] = {"stretch", blocks,
            {USE(FINE), USE(FINE_MINIMA), USE(FINE_MAXIMA), count, partials, REAL(1)}},

        [STEP_COARSE] = {"sobel", tiles, {USE(LARGE), MAKE(COARSE), across, down}},
        [STEP_COARSE_MINIMA] = {"minimum", blocks, {USE(COARSE), MAKE(COARSE_MINIMA), count}},
        [STEP_COARSE_MAXIMA] = {"maximum", blocks, {USE(COARSE), MAKE(COARSE_MAXIMA), count}},
        [STEP_COARSE_STRETCHED] = {"stretch", blocks,
            {USE(COARSE), USE(COARSE_MINIMA), USE(COARSE_MAXIMA), count, partials, REAL(5)}},

        [STEP_SHARP] = {"sharpen", blocks,
            {USE(INPUT), USE(SOFT), MAKE(SHARP), count, REAL(amount)}},
        [STEP_MIXED] = {"mix", blocks, {USE(COARSE), USE(SHARP), USE(LARGE), MAKE(MIXED), count}},
        [STEP_OUTPUT] = {"tone", blocks,
            {USE(FINE), USE(MIXED), USE(SMALL), USE(CURVE), MAKE(OUTPUT), count}},
    };
    // clang-format on

    *plan = (struct plan){.pixel_count = pixels, .channel_count = channel_count};
    memcpy(plan->launches, launches, sizeof(launches));
    for (enum plan_plane plane = 0; plane < PLANE_COUNT; plane++) {
        bool is_partial = plane == PLANE_FINE_MINIMA || plane == PLANE_FINE_MAXIMA ||
                          plane == PLANE_COARSE_MINIMA || plane == PLANE_COARSE_MAXIMA;
        plan->planes[plane].count = is_partial ? blocks : pixels;
        plan->planes[plane].holds_bytes =
            plane == PLANE_INPUT || plane == PLANE_CURVE || plane == PLANE_OUTPUT;
    }
    plan->planes[PLANE_CURVE].count = PLAN_CURVE_SIZE;

    static const double gammas[PLAN_MAX_CHANNELS] = {0.95, 1, 1.06};
    for (size_t channel = 0; channel < channel_count; channel++) {
        make_curve(plan->curves[channel], channel_count == 1 ? 1 : gammas[channel]);
    }
}
