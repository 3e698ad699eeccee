// LIBRARY_BLAS for a GPU. A session is one handle. Each call has a workspace of its own, so calls
// on several streams share nothing, and their results repeat from run to run.
#include "daemon/device/cuda/providers/cublas.h"

#include "daemon/device/cuda/providers/providers.h"
#include "daemon/device/primitives/blas.h"
#include "daemon/device/primitives/typed.h"

#include <cublas_v2.h>
#include <stdio.h>

// Above the 16 KiB with which no call fails, and as much as NVIDIA recommends for any GPU.
#define LEAST_WORKSPACE (128 * KIB)
#define MOST_WORKSPACE (32 * MIB)

// A grid holds at most 65,535 matrices.
#define MOST_BATCH 32768

#define QUOTE(name) #name
#define FILE_OF(major) "libcublas.so." QUOTE(major)

// clang-format off
#define EACH_TYPE(X, name) X(S##name) X(D##name) X(C##name) X(Z##name)
#define FUNCTIONS(X)                                                                               \
    X(Create_v2) X(Destroy_v2) X(GetProperty) X(GetStatusString) X(SetMathMode) X(SetStream_v2)    \
    X(SetWorkspace_v2) X(SetPointerMode_v2) X(GemmEx_64) X(GemmStridedBatchedEx_64)                \
    EACH_TYPE(X, axpy_v2_64) EACH_TYPE(X, scal_v2_64) EACH_TYPE(X, gemv_v2_64)                     \
    EACH_TYPE(X, trsm_v2_64) X(Sgeam_64) X(Dgeam_64) X(Sdot_v2_64) X(Ddot_v2_64)                   \
    X(Cdotu_v2_64) X(Zdotu_v2_64) X(Cdotc_v2_64) X(Zdotc_v2_64)                                    \
    X(Snrm2_v2_64) X(Dnrm2_v2_64) X(Scnrm2_v2_64) X(Dznrm2_v2_64)
// clang-format on

static struct {
#define X(name) __typeof__(cublas##name) *(name);
    FUNCTIONS(X)
#undef X
} cublas;

#define CALL(dtype, name, ...)                                                                    \
    CALL_TYPED(cublas, dtype, S##name##_v2_64, D##name##_v2_64, C##name##_v2_64, Z##name##_v2_64, \
               __VA_ARGS__)

static const cublasOperation_t readings[] = {
    [BLAS_PLAIN] = CUBLAS_OP_N,
    [BLAS_TRANSPOSED] = CUBLAS_OP_T,
    [BLAS_ADJOINT] = CUBLAS_OP_C,
};

static const cudaDataType data_types[DTYPE_COUNT] = {
    [DTYPE_FLOAT16] = CUDA_R_16F, [DTYPE_BFLOAT16] = CUDA_R_16BF, [DTYPE_FLOAT32] = CUDA_R_32F,
    [DTYPE_FLOAT64] = CUDA_R_64F, [DTYPE_COMPLEX64] = CUDA_C_32F, [DTYPE_COMPLEX128] = CUDA_C_64F,
};

static bool check(cublasStatus_t status, struct error *error)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           FAIL(error, status == CUBLAS_STATUS_ALLOC_FAILED ? ERROR_OUT_OF_MEMORY : ERROR_FAILED,
                "cuBLAS: %s", cublas.GetStatusString(status));
}

static bool load(const char *cuda_home, char *version, struct error *error)
{
#define X(name) {"cublas" #name, (void *)&cublas.name},
    const struct provider_symbol symbols[] = {FUNCTIONS(X)};
#undef X
    int parts[3];
    if (!provider_bind(cuda_home, FILE_OF(CUBLAS_VER_MAJOR), symbols, COUNT_OF(symbols), error) ||
        !check(cublas.GetProperty(MAJOR_VERSION, &parts[0]), error) ||
        !check(cublas.GetProperty(MINOR_VERSION, &parts[1]), error) ||
        !check(cublas.GetProperty(PATCH_LEVEL, &parts[2]), error)) {
        return false;
    }
    snprintf(version, PROVIDER_VERSION_SIZE, "%d.%d.%d", parts[0], parts[1], parts[2]);
    return true;
}

static void close_session(void *session)
{
    cublas.Destroy_v2(session);
}

static bool open_session(void **session, struct error *error)
{
    cublasHandle_t handle;
    if (!check(cublas.Create_v2(&handle), error)) {
        return false;
    }
    // Or else the pieces of a long sum are added up in the half type of the result.
    cublasMath_t mode = CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (!check(cublas.SetMathMode(handle, mode), error)) {
        close_session(handle);
        return false;
    }
    *session = handle;
    return true;
}

uint64_t cublas_workspace_for(uint64_t data_bytes)
{
    return min_u64(LEAST_WORKSPACE + round_up(data_bytes, KIB), MOST_WORKSPACE);
}

// Whether it sums vectors to one number.
static bool has_result(unsigned operation)
{
    return operation == BLAS_DOT || operation == BLAS_DOT_CONJUGATE || operation == BLAS_NRM2;
}

static bool prepare(void *session, struct primitive primitive, struct error *error)
{
    (void)session, (void)error;
    const struct blas_vectors *vectors = primitive.parameters;
    const struct blas_product *product = primitive.parameters;
    // Workspace holds partial sums, which are few beside the data unless the result is a matrix.
    uint64_t *bytes = &primitive.preparation->workspace_bytes;
    if (primitive.operation == BLAS_GEMM || primitive.operation == BLAS_GEMV) {
        uint64_t count = (product->m + product->n) * product->k + product->m * product->n;
        *bytes = cublas_workspace_for(min_u64(count, MOST_WORKSPACE) *
                                      min_u64(product->batch, MOST_WORKSPACE) *
                                      max_u64(dtype_size(product->c.dtype), sizeof(float)));
    } else if (has_result(primitive.operation)) {
        *bytes = cublas_workspace_for(vectors->count * dtype_size(vectors->dtype) / KIB);
    }
    return true;
}

// Setting the stream forgets the workspace, so that comes second.
static bool begin(cublasHandle_t handle, struct primitive primitive, void *stream,
                  device_address workspace, bool has_device_scalars, struct error *error)
{
    cublasPointerMode_t mode =
        has_device_scalars ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST;
    return check(cublas.SetStream_v2(handle, stream), error) &&
           check(cublas.SetWorkspace_v2(handle, pointer_to(workspace),
                                        primitive.preparation->workspace_bytes),
                 error) &&
           check(cublas.SetPointerMode_v2(handle, mode), error);
}

static cublasStatus_t run_vectors(cublasHandle_t handle, unsigned operation,
                                  const struct blas_vectors *call)
{
    int64_t count = (int64_t)call->count;
    const void *alpha = factors_alpha(&call->factors);
    void *x = pointer_to(call->x);
    void *y = pointer_to(call->y);
    void *out = pointer_to(call->out);
    switch (operation) {
    case BLAS_AXPY:
        return CALL(call->dtype, axpy, handle, count, alpha, x, 1, y, 1);
    case BLAS_SCAL:
        return CALL(call->dtype, scal, handle, count, alpha, x, 1);
    case BLAS_DOT:
        return CALL_TYPED(cublas, call->dtype, Sdot_v2_64, Ddot_v2_64, Cdotu_v2_64, Zdotu_v2_64,
                          handle, count, x, 1, y, 1, out);
    case BLAS_DOT_CONJUGATE:
        return CALL_TYPED(cublas, call->dtype, Sdot_v2_64, Ddot_v2_64, Cdotc_v2_64, Zdotc_v2_64,
                          handle, count, x, 1, y, 1, out);
    default:
        return CALL_TYPED(cublas, call->dtype, Snrm2_v2_64, Dnrm2_v2_64, Scnrm2_v2_64, Dznrm2_v2_64,
                          handle, count, x, 1, out);
    }
}

static cublasStatus_t run_product(cublasHandle_t handle, unsigned operation,
                                  const struct blas_product *call)
{
    const struct blas_matrix *a = &call->a;
    const struct blas_matrix *b = &call->b;
    const struct blas_matrix *c = &call->c;
    int64_t m = (int64_t)call->m;
    int64_t n = (int64_t)call->n;
    int64_t k = (int64_t)call->k;
    const void *alpha = factors_alpha(&call->factors);
    const void *beta = factors_beta(&call->factors);
    if (operation == BLAS_GEMV) {
        bool is_plain = a->reading == BLAS_PLAIN;
        return CALL(c->dtype, gemv, handle, readings[a->reading], is_plain ? m : k,
                    is_plain ? k : m, alpha, pointer_to(a->address), (int64_t)a->pitch,
                    pointer_to(b->address), 1, beta, pointer_to(c->address), 1);
    }
    cublasComputeType_t sums =
        dtype_part(c->dtype) == DTYPE_FLOAT64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
#define MATRIX(matrix, index) \
    blas_matrix_at(matrix, index), data_types[(matrix)->dtype], (int64_t)(matrix)->pitch
    if (call->batch == 1) {
        return cublas.GemmEx_64(handle, readings[a->reading], readings[b->reading], m, n, k, alpha,
                                MATRIX(a, 0), MATRIX(b, 0), beta, MATRIX(c, 0), sums,
                                CUBLAS_GEMM_DEFAULT);
    }
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    for (uint64_t i = 0; i < call->batch && status == CUBLAS_STATUS_SUCCESS; i += MOST_BATCH) {
        status = cublas.GemmStridedBatchedEx_64(
            handle, readings[a->reading], readings[b->reading], m, n, k, alpha, MATRIX(a, i),
            (int64_t)a->step, MATRIX(b, i), (int64_t)b->step, beta, MATRIX(c, i), (int64_t)c->step,
            (int64_t)min_u64(call->batch - i, MOST_BATCH), sums, CUBLAS_GEMM_DEFAULT);
    }
    return status;
#undef MATRIX
}

// As `to = 1 * from.T + 0 * to`, whose second term is not read.
static cublasStatus_t run_transpose(cublasHandle_t handle, const struct blas_transpose *call)
{
    int64_t m = (int64_t)call->columns;
    int64_t n = (int64_t)call->rows;
    const void *from = pointer_to(call->from);
    void *to = pointer_to(call->to);
    if (call->dtype == DTYPE_FLOAT32) {
        return cublas.Sgeam_64(handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, &(float){1}, from, n,
                               &(float){0}, to, m, to, m);
    }
    return cublas.Dgeam_64(handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, &(double){1}, from, n,
                           &(double){0}, to, m, to, m);
}

static bool run(void *session, struct primitive primitive, void *stream, device_address workspace,
                struct error *error)
{
    const struct blas_vectors *vectors = primitive.parameters;
    const struct blas_product *product = primitive.parameters;
    unsigned operation = primitive.operation;
    if (operation == BLAS_TRANSPOSE) {
        return begin(session, primitive, stream, workspace, false, error) &&
               check(run_transpose(session, primitive.parameters), error);
    }
    if (operation == BLAS_GEMV || operation == BLAS_GEMM) {
        return begin(session, primitive, stream, workspace, product->factors.is_on_device, error) &&
               check(run_product(session, operation, product), error);
    }
    // A result that goes to the device is not waited for.
    bool has_device_scalars = has_result(operation) || vectors->factors.is_on_device;
    return begin(session, primitive, stream, workspace, has_device_scalars, error) &&
           check(run_vectors(session, operation, vectors), error);
}

bool cublas_solve_triangle(void *session, struct primitive primitive, void *stream,
                           device_address workspace, struct error *error)
{
    const struct solver_problem *problem = primitive.parameters;
    cublasOperation_t reading = problem->is_adjoint ? CUBLAS_OP_C : CUBLAS_OP_N;
    return begin(session, primitive, stream, workspace, false, error) &&
           check(CALL(problem->dtype, trsm, session, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER,
                      reading, CUBLAS_DIAG_NON_UNIT, problem->columns, problem->sides,
                      one_of(problem->dtype), pointer_to(problem->a), problem->rows,
                      pointer_to(problem->b), problem->rows),
                 error);
}

const struct provider cublas_provider = {
    .name = "cuBLAS",
    .load = load,
    .open = open_session,
    .close = close_session,
    .prepare = prepare,
    .run = run,
};
