// A plan carried out through grd. Every request is quiet, so errors surface at the sync that ends
// each function. They return false on failure, and grd_last_error() says why.
#pragma once

#include "demos/image_pipeline/plan.h"

#include <grd.h>

struct pipeline {
    grd_client *client;
    const struct plan *plan;
    grd_id module;
    grd_id planes[PLAN_MAX_CHANNELS][PLANE_COUNT];
};

// Makes the module and the arrays, which last as long as the client. `pixels` holds one channel
// after another.
bool pipeline_init(struct pipeline *pipeline, grd_client *client, const struct plan *plan,
                   const uint8_t *pixels);
// Launches every kernel of every channel.
bool pipeline_run(const struct pipeline *pipeline);
bool pipeline_read(const struct pipeline *pipeline, uint8_t *pixels);
