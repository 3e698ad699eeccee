#include "demos/image_pipeline/pipeline.h"

bool pipeline_init(struct pipeline *pipeline, grd_client *client, const struct plan *plan,
                   const uint8_t *pixels)
{
    struct grd_module module = {.source = plan_sources[0].text, .kernels = plan_kernels};
    pipeline->client = client;
    pipeline->plan = plan;
    pipeline->module = grd_module(client, &module, GRD_QUIET);

    for (size_t channel = 0; channel < plan->channel_count; channel++) {
        grd_id *planes = pipeline->planes[channel];
        for (enum plan_plane plane = 0; plane < PLANE_COUNT; plane++) {
            enum grd_dtype dtype = plan->planes[plane].holds_bytes ? GRD_UINT8 : GRD_FLOAT32;
            planes[plane] = grd_vector(client, dtype, plan->planes[plane].count, GRD_QUIET);
        }
        grd_write(client, planes[PLANE_CURVE], 0, plan->curves[channel], PLAN_CURVE_SIZE,
                  GRD_QUIET);
        grd_write(client, planes[PLANE_INPUT], 0, pixels + channel * plan->pixel_count,
                  plan->pixel_count, GRD_QUIET);
    }
    return grd_sync(client, GRD_WAIT) >= 0;
}

static struct grd_value to_value(const struct plan_argument *argument, const grd_id *planes)
{
    switch (argument->kind) {
    case ARGUMENT_PLANE:
        return grd_ref(planes[argument->plane]);
    case ARGUMENT_RESULT:
        return grd_out(grd_ref(planes[argument->plane]));
    case ARGUMENT_INTEGER:
        return grd_int(argument->integer);
    default:
        return grd_float(argument->real);
    }
}

static void launch_step(const struct pipeline *pipeline, size_t channel, enum plan_step step)
{
    const struct plan_launch *planned = &pipeline->plan->launches[step];
    struct grd_value arguments[PLAN_MAX_ARGUMENTS];
    size_t count = 0;
    for (; planned->arguments[count].kind != ARGUMENT_END; count++) {
        arguments[count] = to_value(&planned->arguments[count], pipeline->planes[channel]);
    }
    struct grd_launch launch = {
        .module = pipeline->module,
        .kernel = planned->kernel,
        .grid = {planned->blocks},
        .block = {PLAN_THREADS},
        .arguments = arguments,
        .argument_count = count,
    };
    grd_launch(pipeline->client, &launch, GRD_QUIET);
}

bool pipeline_run(const struct pipeline *pipeline)
{
    for (size_t channel = 0; channel < pipeline->plan->channel_count; channel++) {
        for (enum plan_step step = 0; step < STEP_COUNT; step++) {
            launch_step(pipeline, channel, step);
        }
    }
    return grd_sync(pipeline->client, GRD_WAIT) >= 0;
}

bool pipeline_read(const struct pipeline *pipeline, uint8_t *pixels)
{
    const struct plan *plan = pipeline->plan;
    for (size_t channel = 0; channel < plan->channel_count; channel++) {
        grd_read(pipeline->client, pipeline->planes[channel][PLANE_OUTPUT], 0,
                 pixels + channel * plan->pixel_count, plan->pixel_count, GRD_QUIET);
    }
    return grd_sync(pipeline->client, GRD_WAIT) >= 0;
}
