// BLAS writes only column-major results, but reads an operand in either order. So a row-major `c`
// is computed as its transpose, `b.T @ a.T`.
#include "daemon/library/planners/product.h"

#include "daemon/device/primitives/blas.h"
#include "kernels/library/product.h"

#define LONG_STACK 1024
// A long stack of products, each of at most so many multiplications, is for our own kernel.
#define TINY_MOST_TERMS 128

static const struct kit product_kit = {
    "product.cu",
    (const char *const[]){"multiply_tiny<element>", "multiply_tiny<accumulator>", NULL},
};

enum dtype product_sum_type(enum dtype dtype)
{
    return dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16 ? DTYPE_FLOAT32 : dtype;
}

bool product_require_result_type(const struct form *form, const char *name, struct error *error)
{
    enum dtype dtype = form_argument(form, "a")->dtype;
    return form_argument(form, name)->dtype == product_sum_type(dtype) ||
           form_require_dtype(form, name, dtype, error);
}

static struct view stack_transposed(const struct view *stack)
{
    return view_swap(*stack, STACK_ROWS, STACK_COLUMNS);
}

static struct product product_transposed(const struct product *product)
{
    struct product other = *product;
    other.a = stack_transposed(&product->b);
    other.b = stack_transposed(&product->a);
    other.c = stack_transposed(&product->c);
    other.conjugates_a = product->conjugates_b;
    other.conjugates_b = product->conjugates_a;
    return other;
}

// Whether each column lies without gaps, and after the one before.
static bool has_plain_columns(const struct view *stack)
{
    uint64_t rows = stack->shape[STACK_ROWS];
    return (rows == 1 || stack->strides[STACK_ROWS] == 1) &&
           (stack->shape[STACK_COLUMNS] == 1 || stack->strides[STACK_COLUMNS] >= rows);
}

// BLAS conjugates only what it also transposes.
static bool is_readable(const struct view *stack, bool conjugates)
{
    struct view transposed = stack_transposed(stack);
    return has_plain_columns(&transposed) || (!conjugates && has_plain_columns(stack));
}

static uint64_t count_copied(const struct product *product)
{
    return (is_readable(&product->a, product->conjugates_a) ? 0 : view_count(&product->a)) +
           (is_readable(&product->b, product->conjugates_b) ? 0 : view_count(&product->b)) +
           (has_plain_columns(&product->c) ? 0 : view_count(&product->c));
}

// The product or its transpose: whichever copies less, or else gives a column, as gemv does.
static struct product product_oriented(const struct product *product)
{
    struct product other = product_transposed(product);
    uint64_t copied = count_copied(product);
    uint64_t other_copied = count_copied(&other);
    bool is_other_better =
        other_copied == copied ? product->c.shape[STACK_ROWS] == 1 : other_copied < copied;
    return is_other_better ? other : *product;
}

// `stored` has plain columns.
static struct blas_matrix matrix_of(const struct view *stored, enum blas_reading reading)
{
    bool has_one_column = stored->shape[STACK_COLUMNS] == 1;
    return (struct blas_matrix){
        .address = stored->address,
        .dtype = stored->dtype,
        .reading = reading,
        .pitch = has_one_column ? stored->shape[STACK_ROWS] : stored->strides[STACK_COLUMNS],
        .step = stored->shape[STACK_BATCH] == 1 ? 0 : stored->strides[STACK_BATCH],
    };
}

static struct blas_matrix emit_operand(struct emitter *emitter, struct view stack, bool conjugates,
                                       enum dtype dtype)
{
    if (stack.dtype != dtype || !is_readable(&stack, conjugates)) {
        stack = emit_arranged(emitter, &stack, dtype, false);
    }
    if (!conjugates && has_plain_columns(&stack)) {
        return matrix_of(&stack, BLAS_PLAIN);
    }
    stack = stack_transposed(&stack);
    return matrix_of(&stack, conjugates ? BLAS_ADJOINT : BLAS_TRANSPOSED);
}

// Not every BLAS scales `c` when the sums are empty, so each gets one term, which is 0.
static void emit_zero_operands(struct emitter *emitter, struct product *product)
{
    uint64_t m = product->c.shape[STACK_ROWS];
    uint64_t n = product->c.shape[STACK_COLUMNS];
    enum dtype dtype = product->a.dtype;
    device_address zeros = emit_scratch(emitter, max_u64(m, n) * dtype_size(dtype));
    emit_fill(emitter, zeros, dtype, max_u64(m, n), NULL);
    product->a = view_dense(zeros, dtype, (uint64_t[]){1, m, 1}, STACK_RANK, false);
    product->b = view_dense(zeros, dtype, (uint64_t[]){1, 1, n}, STACK_RANK, false);
}

static struct product_stack kernel_stack_of(const struct blas_matrix *matrix)
{
    bool is_plain = matrix->reading == BLAS_PLAIN;
    return (struct product_stack){
        .address = matrix->address,
        .matrix_stride = (uint32_t)matrix->step,
        .row_stride = is_plain ? 1 : (uint32_t)matrix->pitch,
        .column_stride = is_plain ? (uint32_t)matrix->pitch : 1,
        .is_conjugated = matrix->reading == BLAS_ADJOINT,
    };
}

static void emit_tiny_products(struct emitter *emitter, const struct blas_product *call)
{
    struct product_task task = {
        .a = kernel_stack_of(&call->a),
        .b = kernel_stack_of(&call->b),
        .c = kernel_stack_of(&call->c),
        .batch = (uint32_t)call->batch,
        .m = (uint32_t)call->m,
        .n = (uint32_t)call->n,
        .k = (uint32_t)call->k,
        .factors = factors_for_kernel(&call->factors),
    };
    struct kernel_choice choice = {&product_kit, call->a.dtype, call->c.dtype != call->a.dtype};
    emit_kernel(emitter, choice, emit_spread(emitter, call->batch * call->m * call->n), &task,
                sizeof(task));
}

// `c` has plain columns, and the operands' type or its product_sum_type().
static void emit_multiplication(struct emitter *emitter, const struct product *product,
                                const struct view *c, enum dtype operand_type)
{
    struct blas_product call = {
        .batch = c->shape[STACK_BATCH],
        .m = c->shape[STACK_ROWS],
        .n = c->shape[STACK_COLUMNS],
        .k = product->a.shape[STACK_COLUMNS],
        .c = matrix_of(c, BLAS_PLAIN),
        .factors = product->factors,
    };
    call.a = emit_operand(emitter, product->a, product->conjugates_a, operand_type);
    call.b = emit_operand(emitter, product->b, product->conjugates_b, operand_type);
    if (call.batch >= LONG_STACK && call.m * call.n * call.k <= TINY_MOST_TERMS) {
        emit_tiny_products(emitter, &call);
        return;
    }
    // If cuBLAS can see that alpha is 0, it makes a launch for each matrix.
    if (call.batch >= LONG_STACK && !call.factors.is_on_device) {
        enum dtype dtype = product_sum_type(c->dtype);
        call.factors.alpha_address = emit_constant(emitter, dtype, call.factors.alpha);
        call.factors.beta_address = emit_constant(emitter, dtype, call.factors.beta);
        call.factors.is_on_device = true;
    }
    bool is_gemv = call.batch == 1 && call.n == 1 && call.b.reading == BLAS_PLAIN &&
                   operand_type == product_sum_type(operand_type);
    emit_primitive(emitter, is_gemv ? BLAS_GEMV : BLAS_GEMM, &call, sizeof(call));
}

void emit_product(struct emitter *emitter, struct product product)
{
    if (view_count(&product.c) == 0) {
        return;
    }
    if (product.a.shape[STACK_COLUMNS] == 0) {
        emit_zero_operands(emitter, &product);
    }
    bool is_complex = dtype_kind(product.c.dtype) == DTYPE_KIND_COMPLEX;
    product.conjugates_a &= is_complex;
    product.conjugates_b &= is_complex;
    product = product_oriented(&product);

    // Only a GPU multiplies half types, and only one by the same.
    bool keeps_types = !emit_is_for_cpu(emitter) && product.a.dtype == product.b.dtype;
    enum dtype sum_type = product_sum_type(product.c.dtype);
    enum dtype operand_type = keeps_types ? product.a.dtype : sum_type;
    enum dtype result_type = product.c.dtype == operand_type ? operand_type : sum_type;
    if (product.c.dtype == result_type && has_plain_columns(&product.c)) {
        emit_multiplication(emitter, &product, &product.c, operand_type);
        return;
    }
    struct view transposed = stack_transposed(&product.c);
    struct view copy = emit_scratch_like(emitter, &transposed, result_type, false);
    copy = stack_transposed(&copy);
    if (product.may_read_c) {
        emit_convert(emitter, &copy, &product.c);
    }
    emit_multiplication(emitter, &product, &copy, operand_type);
    emit_convert(emitter, &product.c, &copy);
}
