// The sparse functions. Every product is brought to one form, a sparse matrix times a dense one.
// On a GPU, cuSPARSE does what it can. Our kernels do the rest, and check the indices first.
#include "daemon/device/primitives/sparse.h"
#include "daemon/library/emit.h"

#include <string.h>

// cuSPARSE rounds counts up in the type of the indices, so it fails a little short of 2^31.
#define MOST_FOR_INT32 2000000000
#define WARP_SIZE 32

enum format {
    FORMAT_CSR,
    FORMAT_COO
};

enum kernel {
    GATHER_PRODUCT,
    SCALE_RESULT,
    SCATTER_PRODUCT,
    EXPAND_ROWS,
    MEASURE_ROWS,
    SUM_LENGTHS,
    COMPRESS_ROWS,
};

static const struct kit sparse_kit = {
    "sparse.cu",
    (const char *const[]){"gather_product", "scale_result", "scatter_product", "expand_rows",
                          "measure_rows", "sum_lengths", "compress_rows", NULL},
};
static const struct kit check_kit = {"sparse_check.cu",
                                     (const char *const[]){"check_indices", NULL}};

static bool require_countable(const struct form *form, uint64_t count, const char *things,
                              struct error *error)
{
    return form_argument(form, "indices")->dtype == DTYPE_INT64 || count <= MOST_FOR_INT32 ||
           FAIL(error, ERROR_LIMIT, "%ju %s need int64 indices; the most for int32 is %d", count,
                things, MOST_FOR_INT32);
}

static bool check_entries(const struct form *form, uint64_t rows, uint64_t columns,
                          struct error *error)
{
    return form_require_same_shape(form, "values", "indices", error) &&
           require_countable(form, rows, "rows", error) &&
           require_countable(form, columns, "columns", error) &&
           require_countable(form, form_argument(form, "indices")->shape[0], "entries", error);
}

static bool check_indptr(const struct form *form, uint64_t rows, struct error *error)
{
    return form_require_shape(form, "indptr", (uint64_t[]){rows + 1}, 1, error);
}

static const char *major_name(bool is_coo)
{
    return is_coo ? "rows" : "indptr";
}

// The dense operands give the sparse matrix its shape.
static bool check_product(const struct form *form, const char *input, const char *output,
                          struct error *error)
{
    bool is_coo = form_option(form, "format") == FORMAT_COO;
    const char *major = major_name(is_coo);
    if (form_argument(form, major)->kind == ARGUMENT_ABSENT ||
        form_argument(form, major_name(!is_coo))->kind != ARGUMENT_ABSENT) {
        return FAIL(error, ERROR_BAD_REQUEST, "the format \"%s\" takes \"%s\", and not \"%s\"",
                    is_coo ? "coo" : "csr", major, major_name(!is_coo));
    }
    bool is_transposed = form_option(form, "trans_a");
    uint64_t rows = form_argument(form, is_transposed ? input : output)->shape[0];
    uint64_t columns = form_argument(form, is_transposed ? output : input)->shape[0];
    return form_require_dtype(form, major, form_argument(form, "indices")->dtype, error) &&
           check_entries(form, rows, columns, error) &&
           (is_coo ? form_require_same_shape(form, major, "indices", error)
                   : check_indptr(form, rows, error));
}

static bool check_spmv(struct form *form, struct error *error)
{
    return check_product(form, "x", "y", error);
}

static bool check_spmm(struct form *form, struct error *error)
{
    uint64_t shape[] = {form_argument(form, "c")->shape[0], form_argument(form, "b")->shape[1]};
    return form_require_shape(form, "c", shape, 2, error) && check_product(form, "b", "c", error);
}

static bool check_gemvi(struct form *form, struct error *error)
{
    const uint64_t *shape = form_argument(form, "a")->shape;
    bool is_transposed = form_option(form, "trans_a");
    return form_require_shape(form, "y", &shape[is_transposed], 1, error) &&
           check_entries(form, shape[is_transposed], shape[!is_transposed], error);
}

static bool check_from_dense(struct form *form, struct error *error)
{
    const struct argument *a = form_argument(form, "a");
    return require_countable(form, argument_count(a), "elements", error) &&
           check_entries(form, a->shape[0], a->shape[1], error) &&
           check_indptr(form, a->shape[0], error);
}

static bool check_to_dense(struct form *form, struct error *error)
{
    const uint64_t *shape = form_argument(form, "out")->shape;
    return check_entries(form, shape[0], shape[1], error) && check_indptr(form, shape[0], error);
}

// A vector is one column.
static struct dense_matrix dense_argument(const struct emitter *emitter, const struct form *form,
                                          const char *name)
{
    const struct argument *array = form_argument(form, name);
    return (struct dense_matrix){emit_address(emitter, name), array->shape[0],
                                 array->rank == 2 ? array->shape[1] : 1, array->is_column_major};
}

static struct dense_matrix dense_transpose(struct dense_matrix matrix)
{
    return (struct dense_matrix){matrix.address, matrix.columns, matrix.rows,
                                 !matrix.is_column_major};
}

static struct sparse_problem begin_problem(const struct emitter *emitter, const struct form *form,
                                           uint64_t rows, uint64_t columns, device_address major)
{
    const struct argument *indices = form_argument(form, "indices");
    struct sparse_matrix a = {
        .rows = rows,
        .columns = columns,
        .entries = indices->shape[0],
        .major = major,
        .indices = emit_address(emitter, "indices"),
        .values = emit_address(emitter, "values"),
        .has_wide_indices = indices->dtype == DTYPE_INT64,
    };
    return (struct sparse_problem){.dtype = form_argument(form, "values")->dtype, .a = a};
}

static struct sparse_task task_of(const struct sparse_problem *problem)
{
    return (struct sparse_task){
        .a = problem->a,
        .b = problem->b,
        .c = problem->c,
        .factors = factors_for_kernel(&problem->factors),
    };
}

static void launch_teams(struct emitter *emitter, const struct sparse_problem *problem,
                         enum kernel kernel, uint64_t item_count, bool wants_warps)
{
    struct sparse_task task = task_of(problem);
    task.team_size = wants_warps && !emit_is_for_cpu(emitter) ? WARP_SIZE : 1;
    emit_kernel(emitter, (struct kernel_choice){&sparse_kit, problem->dtype, kernel},
                emit_spread(emitter, item_count * task.team_size), &task, sizeof(task));
}

static void launch(struct emitter *emitter, const struct sparse_problem *problem,
                   enum kernel kernel, uint64_t item_count)
{
    launch_teams(emitter, problem, kernel, item_count, false);
}

static void explain_flaw(const struct finding *finding, struct error *error)
{
    static const struct {
        const char *array;
        const char *complaint;
    } flaws[] = {
        [SPARSE_BAD_FIRST_OFFSET] = {"indptr", "must be 0"},
        [SPARSE_FALLING_OFFSET] = {"indptr", "is less than the one before"},
        [SPARSE_BAD_LAST_OFFSET] = {"indptr",
                                    "must be the length of \"indices\"; cut off any spare room"},
        [SPARSE_BAD_ROW] = {"rows", "is out of range"},
        [SPARSE_FALLING_ROW] = {"rows", "is less than the one before; sort the entries by row"},
        [SPARSE_BAD_INDEX] = {"indices", "is out of range"},
        [SPARSE_UNORDERED_INDEX] = {"indices", "is not above the one before in its row; sort each "
                                               "row and add up its duplicates"},
    };
    uint64_t found = ~(uint64_t)finding->position;
    uint64_t flaw = min_u64(found >> SPARSE_FLAW_SHIFT, COUNT_OF(flaws) - 1);
    error_set(error, ERROR_FAILED, "element %ju of \"%s\" %s",
              found & (((uint64_t)1 << SPARSE_FLAW_SHIFT) - 1), flaws[flaw].array,
              flaws[flaw].complaint);
}

static void emit_checks(struct emitter *emitter, const struct sparse_matrix *a,
                        bool needs_rising_columns)
{
    if (!emit_wants_checks(emitter)) {
        return;
    }
    struct sparse_task task = {
        .a = *a, .needs_rising_columns = needs_rising_columns, .finding = emit_finding(emitter)};
    uint64_t item_count = max_u64(a->entries, a->is_coo ? 0 : a->rows + 1);
    emit_kernel(emitter, (struct kernel_choice){&check_kit, DTYPE_NONE, 0},
                emit_spread(emitter, item_count), &task, sizeof(task));
    emit_gate(emitter, task.finding, explain_flaw);
}

static bool suits_library(const struct emitter *emitter, const struct sparse_matrix *a)
{
    return !emit_is_for_cpu(emitter) && a->entries && a->rows &&
           (a->entries - 1) / a->rows < a->columns;
}

static bool is_ready(const struct dense_matrix *matrix)
{
    return matrix->address % SPARSE_ALIGNMENT == 0 && !matrix->is_column_major;
}

static device_address make_aligned(struct emitter *emitter, device_address address, uint64_t size)
{
    if (address % SPARSE_ALIGNMENT == 0) {
        return address;
    }
    device_address copy = emit_scratch(emitter, size);
    emit_copy(emitter, copy, address, size);
    return copy;
}

static struct view view_of(const struct dense_matrix *matrix, enum dtype dtype)
{
    return view_dense(matrix->address, dtype, (uint64_t[]){matrix->rows, matrix->columns}, 2,
                      matrix->is_column_major);
}

static struct view make_ready(struct emitter *emitter, struct dense_matrix *matrix,
                              enum dtype dtype)
{
    struct view view = view_of(matrix, dtype);
    if (is_ready(matrix)) {
        return view;
    }
    struct view copy = emit_scratch_like(emitter, &view, dtype, false);
    emit_convert(emitter, &copy, &view);
    matrix->address = copy.address;
    matrix->is_column_major = false;
    return copy;
}

// What the library cannot take as it is goes through scratch space.
static void emit_library_product(struct emitter *emitter, struct sparse_problem problem)
{
    struct sparse_matrix *a = &problem.a;
    uint64_t index_size = a->has_wide_indices ? sizeof(int64_t) : sizeof(int32_t);
    a->major = make_aligned(emitter, a->major, (a->is_coo ? a->entries : a->rows + 1) * index_size);
    a->indices = make_aligned(emitter, a->indices, a->entries * index_size);
    a->values = make_aligned(emitter, a->values, a->entries * dtype_size(problem.dtype));
    make_ready(emitter, &problem.b, problem.dtype);
    bool is_in_place = is_ready(&problem.c);
    struct view out = view_of(&problem.c, problem.dtype);
    struct view result = make_ready(emitter, &problem.c, problem.dtype);
    emit_primitive(emitter, SPARSE_MULTIPLY, &problem, sizeof(problem));
    if (!is_in_place) {
        emit_convert(emitter, &out, &result);
    }
}

static void emit_multiplication(struct emitter *emitter, struct sparse_problem *problem)
{
    emit_checks(emitter, &problem->a, false);
    uint64_t result_count = problem->c.rows * problem->c.columns;
    if (result_count == 0) {
        return;
    }
    problem->factors = emit_factors(emitter, "alpha", "beta");
    // One sparse row reads too little of `b` to be worth a copy of it.
    if (suits_library(emitter, &problem->a) && problem->c.columns <= SPARSE_MOST_COLUMNS &&
        (problem->a.rows > 1 || is_ready(&problem->b))) {
        emit_library_product(emitter, *problem);
    } else if (problem->is_transposed) {
        launch(emitter, problem, SCALE_RESULT, result_count);
        launch(emitter, problem, SCATTER_PRODUCT, problem->b.rows * problem->b.columns);
    } else {
        launch_teams(emitter, problem, GATHER_PRODUCT, result_count,
                     problem->b.is_column_major || problem->b.columns < WARP_SIZE);
    }
}

static void emit_product(struct emitter *emitter, const struct form *form, const char *input,
                         const char *output)
{
    struct dense_matrix b = dense_argument(emitter, form, input);
    struct dense_matrix c = dense_argument(emitter, form, output);
    bool is_coo = form_option(form, "format") == FORMAT_COO;
    bool is_transposed = form_option(form, "trans_a");
    struct sparse_problem problem =
        begin_problem(emitter, form, is_transposed ? b.rows : c.rows,
                      is_transposed ? c.rows : b.rows, emit_address(emitter, major_name(is_coo)));
    problem.a.is_coo = is_coo;
    problem.b = b;
    problem.c = c;
    problem.is_transposed = is_transposed;
    emit_multiplication(emitter, &problem);
}

static void emit_spmv(struct emitter *emitter, const struct form *form)
{
    emit_product(emitter, form, "x", "y");
}

static void emit_spmm(struct emitter *emitter, const struct form *form)
{
    emit_product(emitter, form, "b", "c");
}

// As `y.T = x.T @ a.T`, where x.T is a CSR matrix of one row. cuSPARSE's own gemvi takes only
// int32 indices.
static void emit_gemvi(struct emitter *emitter, const struct form *form)
{
    const struct argument *indices = form_argument(form, "indices");
    size_t index_size = dtype_size(indices->dtype);
    device_address indptr = emit_scratch(emitter, 2 * index_size);
    emit_fill(emitter, indptr, indices->dtype, 1, NULL);
    // Elements are little-endian, so the first half of the length serves as an int32.
    emit_fill(emitter, indptr + index_size, indices->dtype, 1, &indices->shape[0]);

    struct dense_matrix a = dense_argument(emitter, form, "a");
    struct dense_matrix b = form_option(form, "trans_a") ? a : dense_transpose(a);
    struct sparse_problem problem = begin_problem(emitter, form, 1, b.rows, indptr);
    problem.b = b;
    problem.c = (struct dense_matrix){emit_address(emitter, "y"), 1, b.columns, b.is_column_major};
    emit_multiplication(emitter, &problem);
}

static struct sparse_problem begin_conversion(const struct emitter *emitter,
                                              const struct form *form, const char *name)
{
    struct dense_matrix dense = dense_argument(emitter, form, name);
    struct sparse_problem problem =
        begin_problem(emitter, form, dense.rows, dense.columns, emit_address(emitter, "indptr"));
    problem.c = dense;
    return problem;
}

static void explain_room(const struct finding *finding, struct error *error)
{
    sparse_lacks_room((uint64_t)finding->position, error);
}

static void emit_from_dense(struct emitter *emitter, const struct form *form)
{
    struct sparse_problem problem = begin_conversion(emitter, form, "a");
    const struct sparse_matrix *a = &problem.a;
    enum dtype index_type = form_argument(form, "indices")->dtype;
    emit_fill(emitter, a->indices, index_type, a->entries, NULL);
    emit_fill(emitter, a->values, problem.dtype, a->entries, NULL);
    if (a->rows == 0 || a->columns == 0) {
        emit_fill(emitter, a->major, index_type, a->rows + 1, NULL);
        return;
    }
    if (!emit_is_for_cpu(emitter)) {
        emit_primitive(emitter, SPARSE_COUNT_ENTRIES, &problem, sizeof(problem));
    } else {
        struct sparse_task task = {.a = *a, .finding = emit_finding(emitter)};
        launch(emitter, &problem, MEASURE_ROWS, a->rows);
        emit_kernel(emitter, (struct kernel_choice){&sparse_kit, problem.dtype, SUM_LENGTHS},
                    (struct geometry){.grid = {1}, .block = {1}}, &task, sizeof(task));
        emit_gate(emitter, task.finding, explain_room);
    }
    launch_teams(emitter, &problem, COMPRESS_ROWS, a->rows, true);
}

static void emit_to_dense(struct emitter *emitter, const struct form *form)
{
    struct sparse_problem problem = begin_conversion(emitter, form, "out");
    const struct sparse_matrix *a = &problem.a;
    emit_checks(emitter, a, true);
    if (suits_library(emitter, a)) {
        emit_primitive(emitter, SPARSE_TO_DENSE, &problem, sizeof(problem));
    } else {
        emit_fill(emitter, problem.c.address, problem.dtype, a->rows * a->columns, NULL);
        launch(emitter, &problem, EXPAND_ROWS, a->entries ? a->rows : 0);
    }
}

const struct planner planner_spmv = {check_spmv, emit_spmv};
const struct planner planner_spmm = {check_spmm, emit_spmm};
const struct planner planner_gemvi = {check_gemvi, emit_gemvi};
const struct planner planner_from_dense = {check_from_dense, emit_from_dense};
const struct planner planner_to_dense = {check_to_dense, emit_to_dense};
