// y = a * x + y, on the daemon's device. With libgrd installed and grd running:
//
//     cc saxpy.c $(pkg-config --cflags --libs grd) -o saxpy && ./saxpy
#include <grd.h>
#include <stdio.h>

#define COUNT 100000
#define BLOCK 256

static const char source[] = "__global__ void saxpy(const float *x, float *y, float a, int n) {\n"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < n) y[i] += a * x[i];\n"
                             "}\n";

int main(void)
{
    static float data[COUNT];
    for (int i = 0; i < COUNT; i++) {
        data[i] = (float)i;
    }

    // Quiet requests return at once. Their ids can be used before the daemon has seen them.
    grd_client *gpu;
    if (grd_connect(&gpu, NULL) == 0) {
        struct grd_module code = {.source = source, .kernels = GRD_LIST("saxpy")};
        grd_id module = grd_module(gpu, &code, GRD_QUIET);
        grd_id x = grd_vector(gpu, GRD_FLOAT32, COUNT, GRD_QUIET);
        grd_id y = grd_vector(gpu, GRD_FLOAT32, COUNT, GRD_QUIET);
        struct grd_launch saxpy = {
            .module = module,
            .kernel = "saxpy",
            .grid = {(COUNT + BLOCK - 1) / BLOCK},
            .block = {BLOCK},
            GRD_ARGUMENTS(grd_ref(x), grd_ref(y), grd_float(2), grd_int(COUNT)),
        };
        grd_write(gpu, x, 0, data, sizeof(data), GRD_QUIET);
        grd_fill(gpu, grd_ref(y), grd_float(1), GRD_QUIET);
        grd_launch(gpu, &saxpy, GRD_QUIET);
        grd_read(gpu, y, 0, data, sizeof(data), GRD_QUIET);
        grd_sync(gpu, GRD_WAIT);
    }

    // One check covers the connection and every request.
    const struct grd_error *error = grd_last_error(gpu);
    bool has_failed = error->code != GRD_ERROR_NONE;
    if (has_failed) {
        fprintf(stderr, "saxpy: %s\n%s", error->message, error->log);
    } else {
        printf("y = %g, %g, %g ... %g\n", data[0], data[1], data[2], data[COUNT - 1]);
    }
    grd_close(gpu);
    return has_failed;
}
