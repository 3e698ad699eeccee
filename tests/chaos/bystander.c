// The chaos test's bystander on libgrd: chaos_bystander NAME SEED SOURCE KERNEL...
//
// Its model takes every task to succeed. A failure spoils all that follows from it, so whatever
// can still be read must agree with the model. Like the others in tests/e2e/chaos, it prints a line
// of counts after each round, and finishes once its standard input has ended.
#include "base/allocate.h"
#include "tests/sim/random.h"

#include <err.h>
#include <grd.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK 64
#define MAX_GRID 16
// Enough to go through the staging buffer, or as one large message.
#define MAX_COUNT 300000
#define MAX_LAUNCHES 1000
// After a fault, a CPU device lets other kernels run on for a quarter of a second. This is longer.
#define OUTLASTING_MS 600
#define OUTLASTING_RARITY 20000

static const size_t sizes[] = {16, 16, 16, 5000, 5000, MAX_COUNT};

struct array {
    grd_id id;
    size_t count;
    uint32_t *model;
};

struct bystander {
    grd_client *client;
    struct random random;
    grd_id module;
    struct array arrays[COUNT_OF(sizes)];
    struct array idle;
    uint32_t *landing;
};

static void require(const struct bystander *self, grd_id outcome)
{
    if (outcome < 0) {
        errx(EXIT_FAILURE, "%s", grd_last_error(self->client)->message);
    }
}

// Whether it succeeded. It may fail only in the ways that a restart explains.
static bool survives(const struct bystander *self, grd_id outcome)
{
    enum grd_code code = grd_last_error(self->client)->code;
    if (code != GRD_ERROR_INTERRUPTED && code != GRD_ERROR_DEPENDENCY_FAILED) {
        require(self, outcome);
    }
    return outcome >= 0;
}

static void write_noise(struct bystander *self, const struct array *array)
{
    for (size_t i = 0; i < array->count; i++) {
        array->model[i] = (uint32_t)random_below(&self->random, UINT32_MAX);
    }
    require(self, grd_write(self->client, array->id, 0, array->model,
                            array->count * sizeof(uint32_t), GRD_QUIET));
}

static struct array make_array(struct bystander *self, size_t count)
{
    struct array array = {grd_vector(self->client, GRD_UINT32, count, GRD_WAIT), count,
                          allocate_array(count, sizeof(uint32_t))};
    require(self, array.id);
    write_noise(self, &array);
    return array;
}

static void launch_any(struct bystander *self)
{
    size_t first = random_below(&self->random, COUNT_OF(sizes));
    size_t step = 1 + random_below(&self->random, COUNT_OF(sizes) - 1);
    const struct array *x = &self->arrays[first];
    const struct array *y = &self->arrays[(first + step) % COUNT_OF(sizes)];
    uint32_t count = (uint32_t)min_u64(x->count, y->count);
    bool is_in_place = random_below(&self->random, 3);
    struct grd_value target = grd_range(y->id, 0, count);
    struct grd_launch launch = {
        .module = self->module,
        .kernel = is_in_place ? "stir" : "derive",
        .grid = {(uint32_t)min_u64(count / BLOCK + 1, MAX_GRID)},
        .block = {BLOCK},
        GRD_ARGUMENTS(grd_range(x->id, 0, count), is_in_place ? target : grd_out(target),
                      grd_int(count), grd_int(OUTLASTING_MS)),
    };
    if (is_in_place && random_one_in(&self->random, OUTLASTING_RARITY) &&
        strcmp(grd_device(self->client, 0)->kind, "cpu") == 0) {
        launch.kernel = "slow_stir";
    } else {
        launch.argument_count--;
    }
    require(self, grd_launch(self->client, &launch, GRD_QUIET));
    for (uint32_t i = 0; i < count; i++) {
        y->model[i] = is_in_place ? y->model[i] * 3 + x->model[i] + 1 : x->model[i] * 5 + i;
    }
}

static bool is_intact(const struct bystander *self, const struct array *array)
{
    size_t size = array->count * sizeof(uint32_t);
    if (!survives(self, grd_read(self->client, array->id, 0, self->landing, size, GRD_WAIT))) {
        return false;
    }
    if (memcmp(self->landing, array->model, size) != 0) {
        errx(EXIT_FAILURE, "an array of %zu elements holds wrong values", array->count);
    }
    return true;
}

static void play_round(struct bystander *self)
{
    size_t launch_count = random_below(&self->random, MAX_LAUNCHES);
    size_t heal_count = 0;
    write_noise(self, &self->arrays[random_below(&self->random, COUNT_OF(sizes))]);
    for (size_t i = 0; i < launch_count; i++) {
        launch_any(self);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (!is_intact(self, &self->arrays[i])) {
            write_noise(self, &self->arrays[i]);
            heal_count++;
        }
    }
    survives(self, grd_sync(self->client, GRD_WAIT));
    printf("{\"library_tasks\": %zu, \"library_heals\": %zu}\n", 1 + launch_count + COUNT_OF(sizes),
           heal_count);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        errx(EXIT_FAILURE, "this program is started by tests/e2e/test_chaos.py");
    }
    struct bystander self = {.random = {strtoull(argv[2], NULL, 10)}};
    struct grd_options options = {
        .name = argv[1],
        .flags = random_below(&self.random, 2) ? GRD_OPTION_NO_STAGING : 0,
    };
    require(&self, grd_connect(&self.client, &options));
    struct grd_module module = {.source = argv[3], .kernels = (const char *const *)&argv[4]};
    self.module = grd_module(self.client, &module, GRD_WAIT);
    require(&self, self.module);
    self.landing = allocate_array(MAX_COUNT, sizeof(uint32_t));
    self.idle = make_array(&self, MAX_COUNT);
    require(&self, grd_sync(self.client, GRD_WAIT));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        self.arrays[i] = make_array(&self, sizes[i]);
    }

    while (poll(&(struct pollfd){.fd = fileno(stdin), .events = POLLIN}, 1, 0) == 0) {
        play_round(&self);
    }
    require(&self, is_intact(&self, &self.idle) ? 0 : -1);

    grd_close(self.client);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        free(self.arrays[i].model);
    }
    free(self.idle.model);
    free(self.landing);
    return EXIT_SUCCESS;
}
