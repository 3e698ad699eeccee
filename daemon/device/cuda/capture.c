#include "daemon/device/cuda/capture.h"

#include "base/allocate.h"
#include "daemon/device/cuda/gpu.h"

#include <stdlib.h>

// The nodes of CUDA's graph with which a command ends. One that has made none has its parents'.
struct tail {
    CUgraphNode *nodes;
    size_t count;
};

static void tail_add(struct tail *tail, const CUgraphNode *nodes, size_t count)
{
    tail->nodes = reallocate_array(tail->nodes, tail->count + count + 1, sizeof(CUgraphNode));
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < tail->count && tail->nodes[at] != nodes[i]) {
            at++;
        }
        tail->nodes[at] = nodes[i];
        tail->count += at == tail->count;
    }
}

static bool capture_command(struct gpu *gpu, const struct command *command, CUstream stream,
                            struct error *error)
{
    if (command->kind != COMMAND_ROUTINE) {
        return plain_command_issue(command, stream, error);
    }
    return desks_issue_steps(gpu, command->routine, 0, command->routine->step_count, stream, error);
}

static bool capture_node(struct gpu *gpu, const struct graph_node *node, struct tail *tails,
                         struct tail *own, CUstream stream, struct error *error)
{
    for (size_t i = 0; i < node->parent_count; i++) {
        tail_add(own, tails[node->parents[i]].nodes, tails[node->parents[i]].count);
    }
    CUstreamCaptureStatus status;
    const CUgraphNode *ends = NULL;
    const CUgraphEdgeData *edges = NULL;
    size_t end_count = 0;
    if (!CUDA(error, cuStreamUpdateCaptureDependencies, stream, own->nodes, NULL, own->count,
              CU_STREAM_SET_CAPTURE_DEPENDENCIES) ||
        (node->command && !capture_command(gpu, node->command, stream, error)) ||
        !CUDA(error, cuStreamGetCaptureInfo, stream, &status, NULL, NULL, &ends, &edges,
              &end_count)) {
        return false;
    }
    own->count = 0;
    tail_add(own, ends, end_count);
    return true;
}

static bool capture_nodes(struct gpu *gpu, const struct device_graph *graph, CUstream stream,
                          struct error *error)
{
    struct tail *tails = allocate_array(graph->node_count, sizeof(*tails));
    size_t done = 0;
    while (done < graph->node_count &&
           capture_node(gpu, &graph->nodes[done], tails, &tails[done], stream, error)) {
        done++;
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        free(tails[i].nodes);
    }
    free(tails);
    return done == graph->node_count || FAIL_AT(error, "tasks[%zu]: ", done);
}

static bool capture_whole(struct gpu *gpu, const struct device_graph *graph, CUstream stream,
                          CUgraph *captured, struct error *error)
{
    // A relaxed capture forbids nothing, neither to the libraries nor to other threads.
    if (!CUDA(error, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED)) {
        return false;
    }
    struct error later;
    bool is_whole = capture_nodes(gpu, graph, stream, error);
    return CUDA(is_whole ? error : &later, cuStreamEndCapture, stream, captured) && is_whole;
}

bool graph_capture(struct gpu *gpu, struct device_graph *graph, CUstream stream,
                   struct error *error)
{
    if (graph->handle) {
        driver.cuGraphExecDestroy(graph->handle);
        graph->handle = NULL;
    }
    CUgraph captured = NULL;
    CUgraphExec instance = NULL;
    desks_borrow_sessions(&gpu->desks, graph);
    bool is_whole = capture_whole(gpu, graph, stream, &captured, error);
    desks_return_sessions(&gpu->desks);
    if (is_whole && CUDA(error, cuGraphInstantiateWithFlags, &instance, captured, 0)) {
        graph->handle = instance;
        graph->is_stale = false;
    }
    if (captured) {
        driver.cuGraphDestroy(captured);
    }
    return !graph->is_stale;
}
