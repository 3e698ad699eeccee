#include "tests/race/graphs.h"

#define BLOCKS 16
#define ROUNDS 10
#define FLOAT32 ((uint64_t)4)
#define FLOAT64 ((uint64_t)8)
#define WARP_THREADS 32

#define LAUNCH(script, kernel, effort, ...) \
    script_launch(script, kernel, effort, (struct part[STEP_MAX_PARTS]){__VA_ARGS__})

// A kernel that is limited by its memory traffic.
static struct effort threads(uint64_t count)
{
    return (struct effort){.threads = count};
}

static void make_arrays(struct script *script, struct part *arrays, size_t count, uint64_t size)
{
    for (size_t i = 0; i < count; i++) {
        arrays[i] = script_array(script, size);
    }
}

static struct part make_input(struct script *script, uint64_t size)
{
    struct part array = script_array(script, size);
    script_write(script, array);
    return part_in(array);
}

static void make_row_blocks(struct script *script, struct part *blocks, uint64_t rows,
                            uint64_t columns)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = make_input(script, rows / BLOCKS * columns * FLOAT32);
    }
}

static void end_round(struct script *script, struct part result)
{
    script_read(script, result);
    script_wait(script);
}

// The sum of x^2 - y^2, with fresh input each round. `length` is that of a block.
static void write_vec(struct script *script, uint64_t length)
{
    enum {
        SQUARE,
        REDUCE
    };
    struct part x[BLOCKS];
    struct part y[BLOCKS];
    make_arrays(script, x, BLOCKS, length * FLOAT32);
    make_arrays(script, y, BLOCKS, length * FLOAT32);
    struct part sums = script_array(script, BLOCKS * FLOAT32);
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < BLOCKS; i++) {
            script_write(script, x[i]);
            script_write(script, y[i]);
            LAUNCH(script, SQUARE, threads(length), x[i]);
            LAUNCH(script, SQUARE, threads(length), y[i]);
            LAUNCH(script, REDUCE, threads(length), part_in(x[i]), part_in(y[i]),
                   part_out(part_piece(sums, i, BLOCKS)));
        }
        end_round(script, sums);
    }
}

// Black-Scholes on 24 vectors, each written, priced and read in every round.
static void write_bs(struct script *script, uint64_t length)
{
    struct part prices[24];
    struct part options[COUNT_OF(prices)];
    make_arrays(script, prices, COUNT_OF(prices), length * FLOAT64);
    make_arrays(script, options, COUNT_OF(prices), length * FLOAT64);
    struct effort effort = {.threads = length, .float64_operations = 300.0 * (double)length};
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(prices); i++) {
            script_write(script, prices[i]);
            LAUNCH(script, 0, effort, part_in(prices[i]), part_out(options[i]));
            script_read(script, options[i]);
        }
        script_wait(script);
    }
}

#define FEATURES ((uint64_t)200)
#define CLASSES ((uint64_t)10)

enum ml_kernel {
    ML_PRODUCT,
    ML_MAXIMUM,
    ML_LOG_SUM,
    ML_EXPONENT,
    ML_SOFTMAX,
    ML_NORMALISE,
    ML_INTERCEPT,
    ML_VOTE,
};

struct ml_model {
    struct part bayes;
    struct part scale;
    struct part ridge;
    struct part intercept;
};

struct ml_block {
    uint64_t rows;
    struct part input;
    struct part normalised;
    struct part maxima;
    struct part log_sums;
    struct part bayes;
    struct part ridge;
    struct part votes;
};

static void classify(struct script *script, const struct ml_model *model,
                     const struct ml_block *block)
{
    struct effort each_row = threads(block->rows);
    struct effort each_score = threads(block->rows * CLASSES);
    struct effort product = each_score;
    product.float32_operations = 2.0 * (double)(block->rows * CLASSES * FEATURES);

    LAUNCH(script, ML_PRODUCT, product, block->input, model->bayes, part_out(block->bayes));
    LAUNCH(script, ML_MAXIMUM, each_row, part_in(block->bayes), part_out(block->maxima));
    LAUNCH(script, ML_LOG_SUM, each_row, part_in(block->bayes), part_in(block->maxima),
           part_out(block->log_sums));
    LAUNCH(script, ML_EXPONENT, each_score, block->bayes, part_in(block->log_sums));
    LAUNCH(script, ML_SOFTMAX, each_row, block->bayes);

    LAUNCH(script, ML_NORMALISE, threads(block->rows * FEATURES), block->input, model->scale,
           part_out(block->normalised));
    LAUNCH(script, ML_PRODUCT, product, part_in(block->normalised), model->ridge,
           part_out(block->ridge));
    LAUNCH(script, ML_INTERCEPT, each_score, block->ridge, model->intercept);
    LAUNCH(script, ML_SOFTMAX, each_row, block->ridge);

    LAUNCH(script, ML_VOTE, each_row, part_in(block->bayes), part_in(block->ridge),
           part_out(block->votes));
}

// Naive Bayes and ridge classifiers on one input of `length` rows, and their vote.
static void write_ml(struct script *script, uint64_t length)
{
    struct ml_model model;
    model.bayes = make_input(script, CLASSES * FEATURES * FLOAT32);
    model.scale = make_input(script, 2 * FEATURES * FLOAT32);
    model.ridge = make_input(script, CLASSES * FEATURES * FLOAT32);
    model.intercept = make_input(script, CLASSES * FLOAT32);
    struct part votes = script_array(script, length * FLOAT32);
    struct ml_block blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) {
        struct ml_block *block = &blocks[i];
        block->rows = length / BLOCKS;
        block->input = make_input(script, block->rows * FEATURES * FLOAT32);
        block->normalised = script_array(script, block->rows * FEATURES * FLOAT32);
        block->maxima = script_array(script, block->rows * FLOAT32);
        block->log_sums = script_array(script, block->rows * FLOAT32);
        block->bayes = script_array(script, block->rows * CLASSES * FLOAT32);
        block->ridge = script_array(script, block->rows * CLASSES * FLOAT32);
        block->votes = part_piece(votes, i, BLOCKS);
    }
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < BLOCKS; i++) {
            classify(script, &model, &blocks[i]);
        }
        end_round(script, votes);
    }
}

// A warp for each row. Every block writes its range of one vector.
static void multiply(struct script *script, size_t kernel, const struct part *blocks,
                     struct part vector, struct part product)
{
    uint64_t rows = product.end / FLOAT32 / BLOCKS;
    for (size_t i = 0; i < BLOCKS; i++) {
        LAUNCH(script, kernel, threads(rows * WARP_THREADS), blocks[i], part_in(vector),
               part_out(part_piece(product, i, BLOCKS)));
    }
}

// Conjugate gradient on a dense matrix of order `length`. A round is ten iterations.
static void write_cg(struct script *script, uint64_t length)
{
    enum {
        MULTIPLY,
        START,
        DOT,
        STEP,
        TURN
    };
    struct part matrix[BLOCKS];
    make_row_blocks(script, matrix, length, length);
    struct part solution = script_array(script, length * FLOAT32);
    struct part residual = script_array(script, length * FLOAT32);
    struct part direction = script_array(script, length * FLOAT32);
    struct part product = script_array(script, length * FLOAT32);
    struct part curvature = script_array(script, FLOAT32);
    struct part norms[2];
    make_arrays(script, norms, COUNT_OF(norms), FLOAT32);
    struct effort each = threads(length);
    script_write(script, residual);
    LAUNCH(script, START, each, part_in(residual), part_out(direction), part_out(solution),
           part_out(norms[0]));
    for (unsigned iteration = 1; iteration <= 10 * ROUNDS; iteration++) {
        struct part old_norm = part_in(norms[(iteration - 1) % 2]);
        struct part new_norm = norms[iteration % 2];
        multiply(script, MULTIPLY, matrix, direction, product);
        LAUNCH(script, DOT, each, part_in(direction), part_in(product), part_out(curvature));
        LAUNCH(script, STEP, each, solution, part_in(direction), old_norm, part_in(curvature));
        LAUNCH(script, STEP, each, residual, part_in(product), old_norm, part_in(curvature));
        LAUNCH(script, DOT, each, part_in(residual), part_out(new_norm));
        LAUNCH(script, TURN, each, direction, part_in(residual), old_norm, part_in(new_norm));
        if (iteration % 10 == 0) {
            end_round(script, new_norm);
        }
    }
    end_round(script, solution);
}

// A matrix of order `length` times a fresh vector each round.
static void write_mul(struct script *script, uint64_t length)
{
    struct part matrix[BLOCKS];
    make_row_blocks(script, matrix, length, length);
    struct part vector = script_array(script, length * FLOAT32);
    struct part product = script_array(script, length * FLOAT32);
    for (unsigned round = 0; round < 5 * ROUNDS; round++) {
        script_write(script, vector);
        multiply(script, 0, matrix, vector, product);
        end_round(script, product);
    }
}

// A long chain of kernels that forks in two and joins again at every step.
static void write_chain(struct script *script, uint64_t length)
{
    struct part state = script_array(script, length * FLOAT32);
    struct part left = script_array(script, length * FLOAT32);
    struct part right = script_array(script, length * FLOAT32);
    script_write(script, state);
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned step = 0; step < 20; step++) {
            LAUNCH(script, 0, threads(length), part_in(state), part_out(left));
            LAUNCH(script, 0, threads(length), part_in(state), part_out(right));
            LAUNCH(script, 1, threads(length), part_in(left), part_in(right), part_out(state));
        }
        end_round(script, state);
    }
}

// Three fresh vectors that one kernel adds up.
static void write_add(struct script *script, uint64_t length)
{
    struct part terms[3];
    make_arrays(script, terms, COUNT_OF(terms), length * FLOAT32);
    struct part sum = script_array(script, length * FLOAT32);
    for (unsigned round = 0; round < 5 * ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(terms); i++) {
            script_write(script, terms[i]);
        }
        LAUNCH(script, 0, threads(length), part_in(terms[0]), part_in(terms[1]), part_in(terms[2]),
               part_out(sum));
        end_round(script, sum);
    }
}

const struct graph graphs[] = {
    {"vec", write_vec, {16 << 20, 1 << 20, 64 << 10}, false},
    {"bs", write_bs, {8 << 20, 512 << 10, 32 << 10}, false},
    {"ml", write_ml, {4 << 20, 256 << 10, 16 << 10}, false},
    {"cg", write_cg, {32 << 10, 8 << 10, 2 << 10}, false},
    {"mul", write_mul, {32 << 10, 8 << 10, 2 << 10}, false},
    {"chain", write_chain, {4 << 20, 128 << 10, 4 << 10}, true},
    {"add", write_add, {16 << 20, 512 << 10, 16 << 10}, true},
    {0},
};
