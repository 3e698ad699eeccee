// More streams overlap more, but their events cost the host time, and which wins depends on the
// image and the card. So three placements are timed, each directly and as a CUDA graph, and the
// baseline is the best of them. Arguments are packed once, launches go round the channels so that
// all start early, and only edges between streams get an event.
#include "tests/bench/native/image.h"

#include "base/allocate.h"
#include "tests/bench/measure.h"
#include "tests/bench/native/driver.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_LANES 5
#define AFTER(step) (1U << (step))

// The streams of one channel, called lanes. Lane 0 ends last.
struct layout {
    const char *name;
    bool is_serial; // the channels share one stream
    size_t lane_count;
    struct {
        size_t lane;
        unsigned waits; // for these steps of other lanes
    } steps[STEP_COUNT];
};

static const struct layout layouts[] = {
    {.name = "1 stream", .is_serial = true, .lane_count = 1},
    {.name = "3 streams", .lane_count = 1},
    // The fine mask, and the sharpening, beside the coarse mask.
    {.name = "9 streams",
     .lane_count = 3,
     .steps = {[STEP_SMALL] = {1, 0},
               [STEP_FINE] = {1, 0},
               [STEP_FINE_MINIMA] = {1, 0},
               [STEP_FINE_MAXIMA] = {1, 0},
               [STEP_FINE_STRETCHED] = {1, 0},
               [STEP_SOFT] = {2, 0},
               [STEP_SHARP] = {2, 0},
               [STEP_MIXED] = {0, AFTER(STEP_SHARP)},
               [STEP_OUTPUT] = {0, AFTER(STEP_FINE_STRETCHED)}}},
    // Also each maximum beside its minimum: all the parallelism there is.
    {.name = "15 streams",
     .lane_count = 5,
     .steps = {[STEP_SMALL] = {1, 0},
               [STEP_FINE] = {1, 0},
               [STEP_FINE_MINIMA] = {1, 0},
               [STEP_FINE_MAXIMA] = {3, AFTER(STEP_FINE)},
               [STEP_FINE_STRETCHED] = {1, AFTER(STEP_FINE_MAXIMA)},
               [STEP_COARSE_MAXIMA] = {4, AFTER(STEP_COARSE)},
               [STEP_COARSE_STRETCHED] = {0, AFTER(STEP_COARSE_MAXIMA)},
               [STEP_SOFT] = {2, 0},
               [STEP_SHARP] = {2, 0},
               [STEP_MIXED] = {0, AFTER(STEP_SHARP)},
               [STEP_OUTPUT] = {0, AFTER(STEP_FINE_STRETCHED)}}},
};

struct channel {
    CUdeviceptr planes[PLANE_COUNT];
    void *arguments[STEP_COUNT][PLAN_MAX_ARGUMENTS];
    CUstream lanes[MAX_LANES];
    CUevent ends[STEP_COUNT];
};

struct image {
    struct plan plan;
    CUfunction kernels[STEP_COUNT];
    struct channel channels[PLAN_MAX_CHANNELS];
    CUstream origin; // the first channel's lane 0
    CUevent fork;
    const struct layout *layout;
    unsigned awaited; // the steps that another lane waits for
    CUgraphExec graph;
};

static size_t plane_size(const struct plan *plan, enum plan_plane plane)
{
    return plan->planes[plane].count * (plan->planes[plane].holds_bytes ? 1 : sizeof(float));
}

static void channel_init(struct channel *channel, struct plan *plan, const uint8_t *pixels,
                         const uint8_t *curve)
{
    for (size_t lane = 0; lane < MAX_LANES; lane++) {
        channel->lanes[lane] = driver_create_stream();
    }
    for (enum plan_plane plane = 0; plane < PLANE_COUNT; plane++) {
        CUDA(cuMemAlloc(&channel->planes[plane], plane_size(plan, plane)));
    }
    CUstream stream = channel->lanes[0];
    CUDA(cuMemcpyHtoDAsync(channel->planes[PLANE_INPUT], pixels, plan->pixel_count, stream));
    CUDA(cuMemcpyHtoDAsync(channel->planes[PLANE_CURVE], curve, PLAN_CURVE_SIZE, stream));
    CUDA(cuStreamSynchronize(stream));

    for (enum plan_step step = 0; step < STEP_COUNT; step++) {
        CUDA(cuEventCreate(&channel->ends[step], CU_EVENT_DISABLE_TIMING));
        struct plan_argument *argument = plan->launches[step].arguments;
        for (void **slot = channel->arguments[step]; argument->kind != ARGUMENT_END; argument++) {
            bool is_plane = argument->kind == ARGUMENT_PLANE || argument->kind == ARGUMENT_RESULT;
            // An integer and a real share their address.
            *slot++ = is_plane ? (void *)&channel->planes[argument->plane] : &argument->integer;
        }
    }
}

static void image_init(struct image *image, const char *side)
{
    struct plan *plan = &image->plan;
    uint8_t *pixels = make_image(plan, side);
    CUmodule module = driver_load_source(plan_sources[0].text);
    for (enum plan_step step = 0; step < STEP_COUNT; step++) {
        CUDA(cuModuleGetFunction(&image->kernels[step], module, plan->launches[step].kernel));
    }
    for (size_t i = 0; i < PLAN_MAX_CHANNELS; i++) {
        channel_init(&image->channels[i], plan, pixels + i * plan->pixel_count, plan->curves[i]);
    }
    image->origin = image->channels[0].lanes[0];
    CUDA(cuEventCreate(&image->fork, CU_EVENT_DISABLE_TIMING));
    free(pixels);
}

static void issue_step(struct image *image, struct channel *channel, enum plan_step step)
{
    const struct layout *layout = image->layout;
    CUstream stream = layout->is_serial ? image->origin : channel->lanes[layout->steps[step].lane];
    for (unsigned waits = layout->steps[step].waits; waits; waits &= waits - 1) {
        CUDA(cuStreamWaitEvent(stream, channel->ends[__builtin_ctz(waits)], 0));
    }
    CUDA(cuLaunchKernel(image->kernels[step], image->plan.launches[step].blocks, 1, 1, PLAN_THREADS,
                        1, 1, 0, stream, channel->arguments[step], NULL));
    if (image->awaited & AFTER(step)) {
        CUDA(cuEventRecord(channel->ends[step], stream));
    }
}

static void issue_all(struct image *image)
{
    for (enum plan_step step = 0; step < STEP_COUNT; step++) {
        for (size_t i = 0; i < PLAN_MAX_CHANNELS; i++) {
            issue_step(image, &image->channels[i], step);
        }
    }
}

static void run_on_streams(void *context)
{
    struct image *image = context;
    issue_all(image);
    for (size_t i = 0; i < (image->layout->is_serial ? 1 : PLAN_MAX_CHANNELS); i++) {
        CUDA(cuStreamSynchronize(image->channels[i].lanes[0]));
    }
}

// Every stream of a capture must fork from its origin, and join it again.
static void capture_graph(struct image *image)
{
    CUDA(cuStreamBeginCapture(image->origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUDA(cuEventRecord(image->fork, image->origin));
    for (size_t i = 0; i < PLAN_MAX_CHANNELS; i++) {
        for (size_t lane = i == 0; lane < image->layout->lane_count; lane++) {
            CUDA(cuStreamWaitEvent(image->channels[i].lanes[lane], image->fork, 0));
        }
    }
    issue_all(image);
    for (size_t i = 1; i < PLAN_MAX_CHANNELS; i++) {
        struct channel *channel = &image->channels[i];
        CUDA(cuEventRecord(channel->ends[STEP_OUTPUT], channel->lanes[0]));
        CUDA(cuStreamWaitEvent(image->origin, channel->ends[STEP_OUTPUT], 0));
    }
    CUgraph graph;
    CUDA(cuStreamEndCapture(image->origin, &graph));
    CUDA(cuGraphInstantiateWithFlags(&image->graph, graph, 0));
    CUDA(cuGraphDestroy(graph));
}

static void run_as_graph(void *context)
{
    struct image *image = context;
    CUDA(cuGraphLaunch(image->graph, image->origin));
    CUDA(cuStreamSynchronize(image->origin));
}

// Runs one round on cleared planes, where a kernel that ran too early would show.
static uint64_t check_round(struct image *image, void (*round)(void *context))
{
    const struct plan *plan = &image->plan;
    for (size_t i = 0; i < PLAN_MAX_CHANNELS; i++) {
        for (enum plan_plane plane = 0; plane < PLANE_COUNT; plane++) {
            if (plane != PLANE_INPUT && plane != PLANE_CURVE) {
                CUDA(cuMemsetD8Async(image->channels[i].planes[plane], 0, plane_size(plan, plane),
                                     image->origin));
            }
        }
    }
    CUDA(cuStreamSynchronize(image->origin));
    round(image);

    uint8_t *result = allocate_array(plan->pixel_count, PLAN_MAX_CHANNELS);
    for (size_t i = 0; i < PLAN_MAX_CHANNELS; i++) {
        CUDA(cuMemcpyDtoHAsync(result + i * plan->pixel_count,
                               image->channels[i].planes[PLANE_OUTPUT], plan->pixel_count,
                               image->origin));
    }
    CUDA(cuStreamSynchronize(image->origin));
    uint64_t checksum = checksum_of(result, plan->pixel_count * PLAN_MAX_CHANNELS);
    free(result);
    return checksum;
}

static void measure_variant(struct image *image, const char *kind, void (*round)(void *context))
{
    char variant[64];
    snprintf(variant, sizeof(variant), "%s, %s", kind, image->layout->name);
    uint64_t checksum = check_round(image, round);
    report(variant, measure(round, image, 1), checksum);
}

void image_run(const char *side)
{
    // Otherwise the streams would share 8 queues.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
    driver_start();
    struct image image = {0};
    image_init(&image, side);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        image.layout = &layouts[i];
        image.awaited = 0;
        for (enum plan_step step = 0; step < STEP_COUNT; step++) {
            image.awaited |= layouts[i].steps[step].waits;
        }
        measure_variant(&image, layouts[i].is_serial ? "serial" : "by hand", run_on_streams);
        if (!layouts[i].is_serial) {
            capture_graph(&image);
            measure_variant(&image, "graph", run_as_graph);
            CUDA(cuGraphExecDestroy(image.graph));
        }
    }
}
