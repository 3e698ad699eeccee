// Scenarios of published arrays, versions and loans.
#include "tests/unit/clients/scenario.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const int16_t matrix[6] = {1, 2, 3, 4, 5, 6};

static grd_id publish_matrix(grd_client *owner, const char *name, unsigned flags)
{
    grd_id array = grd_array(owner, GRD_INT16, (uint64_t[]){2, 3}, 2, GRD_COLUMN_MAJOR, GRD_QUIET);
    grd_write(owner, array, 0, matrix, sizeof(matrix), GRD_QUIET);
    grd_publish(owner, array, name, flags, GRD_QUIET);
    SUCCEEDS(grd_sync(owner, GRD_WAIT));
    return array;
}

static void use_matrix(enum grd_mode mode)
{
    int16_t data[5] = {0};
    grd_id array = grd_open(client, "matrix", 0, mode);
    grd_id read = grd_read(client, array, 1, data, sizeof(data), mode);
    SUCCEEDS(mode == GRD_ASYNC ? grd_wait(client, read) : grd_sync(client, GRD_WAIT));
    CHECK(memcmp(data, matrix + 1, sizeof(data)) == 0);
    const struct grd_array_info *info = grd_describe(client, array);
    CHECK(info && info->dtype == GRD_INT16 && info->order == GRD_COLUMN_MAJOR);
    CHECK(info->rank == 2 && info->shape[0] == 2 && info->shape[1] == 3);
    CHECK(info->count == 6 && info->size_bytes == 12 && !info->is_writable && !info->is_exportable);
    FAILS(grd_read(client, array, 2, data, sizeof(data), GRD_WAIT), BAD_REQUEST, "pass the end");
    FAILS(grd_write(client, array, 0, data, sizeof(data), GRD_WAIT), FORBIDDEN, "");
    SUCCEEDS(grd_free(client, array, GRD_WAIT));
    GIVES_NULL(grd_describe(client, array), NOT_FOUND, "no array");
}

static void run_publishing(void)
{
    grd_client *owner = connect_another(0);
    grd_id own = publish_matrix(owner, "matrix", 0);
    CHECK(grd_describe(owner, own)->is_writable && grd_describe(owner, own)->shape[1] == 3);
    use_matrix(GRD_WAIT);
    use_matrix(GRD_ASYNC);
    use_matrix(GRD_QUIET);

    SUCCEEDS(grd_publish(owner, own, "kept", GRD_PUBLISH_WRITABLE | GRD_PUBLISH_KEEP, GRD_WAIT));
    int16_t value = -9;
    grd_id kept = grd_open(client, "kept", 0, GRD_QUIET);
    SUCCEEDS(grd_write(client, kept, 4, &value, sizeof(value), GRD_WAIT));
    value = 0;
    SUCCEEDS(grd_read(owner, own, 4, &value, sizeof(value), GRD_WAIT));
    CHECK(value == -9);
    grd_close(owner);
    do {
        SUCCEEDS(grd_published(client, GRD_WAIT));
    } while (strstr(grd_reply(client), "\"matrix\""));
    CHECK(strstr(grd_reply(client), "\"name\":\"kept\""));
    SUCCEEDS(grd_unpublish(client, "kept", GRD_WAIT));
    FAILS(grd_open(client, "kept", 0, GRD_WAIT), NOT_FOUND, "kept");
    FAILS(grd_publish(client, kept, "x", 8, GRD_WAIT), BAD_REQUEST, "grd_publishing");
    FAILS(grd_open(client, NULL, 0, GRD_WAIT), BAD_REQUEST, "name is NULL");

    // A quiet open that is refused acts like any other quiet request.
    grd_id missing = grd_open(client, "missing", 0, GRD_QUIET);
    FAILS(grd_fill(client, grd_ref(kept), grd_int(1), GRD_WAIT), DEPENDENCY_FAILED, "");
    FAILS(grd_read(client, missing, 0, &value, sizeof(value), GRD_WAIT), NOT_FOUND, "missing");
    FAILS(grd_sync(client, GRD_WAIT), NOT_FOUND, "missing");
    CHECK(grd_last_error(client)->request == missing);
    SUCCEEDS(grd_fill(client, grd_ref(kept), grd_int(1), GRD_WAIT));
}

static void run_opening_late(void)
{
    FAILS(grd_open(client, "late", 20, GRD_WAIT), TIMEOUT, "late");
    grd_open(client, "late", 20, GRD_QUIET);
    FAILS(grd_sync(client, GRD_WAIT), TIMEOUT, "late");
    grd_id cancelled = grd_open(client, "late", -1, GRD_ASYNC);
    SUCCEEDS(grd_cancel(client, cancelled, GRD_WAIT));
    FAILS(grd_wait(client, cancelled), CANCELLED, "");
    grd_id freed = grd_open(client, "late", -1, GRD_ASYNC);
    SUCCEEDS(grd_free(client, freed, GRD_WAIT));
    FAILS(grd_wait(client, freed), CANCELLED, "");

    grd_id array = grd_open(client, "late", -1, GRD_ASYNC);
    SUCCEEDS(grd_status(client, GRD_WAIT));
    CHECK(!grd_is_done(client, array));
    grd_client *owner = connect_another(0);
    publish_matrix(owner, "late", 0);
    int16_t data[6];
    SUCCEEDS(grd_read(client, array, 0, data, sizeof(data), GRD_WAIT));
    CHECK(memcmp(data, matrix, sizeof(data)) == 0);
    SUCCEEDS(grd_wait(client, array));
    grd_close(owner);
}

static void run_versions(void)
{
    grd_client *owner = connect_another(0);
    grd_id own = publish_matrix(owner, "rounds", 0);
    SUCCEEDS(grd_signal(owner, own, GRD_WAIT));
    CHECK(grd_reply_integer(owner, "version") == 1);
    grd_id array = grd_open(client, "rounds", 0, GRD_QUIET);
    CHECK(grd_describe(client, array)->version == 1);
    FAILS(grd_await_version(client, array, 1, 0, GRD_WAIT), TIMEOUT, "");
    FAILS(grd_signal(client, array, GRD_WAIT), FORBIDDEN, "");

    for (int16_t round = 2; round <= 4; round++) {
        grd_id wait = grd_await_version(client, array, (uint64_t)round - 1, -1, GRD_ASYNC);
        grd_fill(owner, grd_ref(own), grd_int(round), GRD_QUIET);
        grd_signal(owner, own, GRD_QUIET);
        SUCCEEDS(grd_flush(owner));
        SUCCEEDS(grd_wait(client, wait));
        CHECK(grd_reply_integer(client, "version") == round);
        int16_t value = 0;
        SUCCEEDS(grd_read(client, array, 5, &value, sizeof(value), GRD_WAIT));
        CHECK(value == round);
    }
    grd_close(owner);
    FAILS(grd_await_version(client, array, 4, -1, GRD_WAIT), DEPENDENCY_FAILED, "");
    FAILS(grd_await_version(client, array, 0, -1, GRD_QUIET), BAD_REQUEST, "quiet");
}

static void check_device(const struct grd_loan *loan)
{
    char digits[2 * sizeof(loan->device_uuid) + 1];
    for (size_t i = 0; i < sizeof(loan->device_uuid); i++) {
        snprintf(digits + 2 * i, 3, "%02x", loan->device_uuid[i]);
    }
    const char *uuid = grd_device(client, loan->device)->uuid;
    if (*uuid) {
        CHECK(strncmp(uuid + strlen("GPU-"), digits, 8) == 0);
        CHECK(strcmp(strrchr(uuid, '-') + 1, digits + 20) == 0);
    } else {
        CHECK(strspn(digits, "0") == strlen(digits));
    }
}

// Gives what the range's first element then holds. Mapping a GPU's memory would need CUDA.
static int32_t change_loan(const struct grd_loan *loan)
{
    if (strcmp(grd_device(client, loan->device)->kind, "cpu") != 0) {
        return 7;
    }
    int32_t *data = mmap(NULL, loan->allocation_size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                         loan->descriptor, 0);
    CHECK(data != MAP_FAILED);
    int32_t result = data[loan->offset_bytes / sizeof(*data)] *= 6;
    munmap(data, loan->allocation_size_bytes);
    CHECK(result == 42);
    return result;
}

static void run_loans(void)
{
    grd_id x =
        grd_exportable_array(client, GRD_INT32, (uint64_t[]){100}, 1, GRD_ROW_MAJOR, GRD_QUIET);
    CHECK(grd_describe(client, x)->is_exportable);
    grd_fill(client, grd_range(x, 10, 1), grd_int(7), GRD_QUIET);
    grd_id id = grd_borrow(client, grd_inout(grd_range(x, 10, 20)), GRD_ON_DEVICE(0), GRD_ASYNC);
    const struct grd_loan *loan = grd_loan(client, id);
    CHECK(loan && loan == grd_loan(client, id) && loan->device == 0);
    CHECK(loan->offset_bytes == 40 && loan->size_bytes == 80 && loan->allocation_size_bytes >= 400);
    CHECK(fcntl(loan->descriptor, F_GETFD) == FD_CLOEXEC);
    SUCCEEDS(grd_wait(client, id));
    check_device(loan);

    int32_t value = 0;
    grd_id read = grd_read(client, x, 10, &value, sizeof(value), GRD_ASYNC);
    SUCCEEDS(grd_read(client, x, 0, &(int32_t){0}, sizeof(value), GRD_WAIT));
    CHECK(!grd_is_done(client, read));
    int32_t expected = change_loan(loan);
    struct grd_loan first = *loan;
    SUCCEEDS(grd_release(client, id, false, GRD_QUIET));
    CHECK(fcntl(first.descriptor, F_GETFD) == -1);
    SUCCEEDS(grd_wait(client, read));
    CHECK(value == expected);
    GIVES_NULL(grd_loan(client, id), NOT_FOUND, "no loan");

    id = grd_borrow(client, grd_out(grd_ref(x)), 0, GRD_WAIT);
    loan = grd_loan(client, id);
    CHECK(loan && loan->allocation == first.allocation && loan->size_bytes == 400);
    SUCCEEDS(grd_release(client, id, true, GRD_WAIT));
    FAILS(grd_read(client, x, 0, &value, sizeof(value), GRD_WAIT), DEPENDENCY_FAILED, "");
    id = grd_borrow(client, grd_in(grd_ref(x)), 0, GRD_ASYNC);
    GIVES_NULL(grd_loan(client, id), DEPENDENCY_FAILED, "");
    FAILS(grd_wait(client, id), DEPENDENCY_FAILED, "");

    grd_id plain = grd_vector(client, GRD_INT32, 1, GRD_QUIET);
    GIVES_NULL(grd_loan(client, grd_borrow(client, grd_in(grd_ref(plain)), 0, GRD_WAIT)),
               BAD_REQUEST, "exportable");
    FAILS(grd_borrow(client, grd_ref(x), 0, GRD_WAIT), BAD_REQUEST, "grd_inout");
    FAILS(grd_borrow(client, grd_in(grd_int(1)), 0, GRD_WAIT), BAD_REQUEST, "grd_ref");
    // This one is still out when the client closes.
    CHECK(grd_loan(client, grd_borrow(client, grd_out(grd_ref(x)), 0, GRD_WAIT)));
    FAILS(grd_borrow(client, grd_in(grd_ref(x)), 0, GRD_QUIET), BAD_REQUEST, "quiet");
}

// Over TCP.
static void run_remote(void)
{
    GIVES_NULL(grd_buffer(client, 4096), UNSUPPORTED, "Unix socket");
    grd_id x = grd_exportable_array(client, GRD_INT8, NULL, 0, GRD_ROW_MAJOR, GRD_WAIT);
    FAILS(grd_borrow(client, grd_in(grd_ref(x)), 0, GRD_WAIT), UNSUPPORTED, "Unix socket");
}

// With an address that is relative.
static void run_wandering(void)
{
    CHECK(chdir("/") == 0);
    CHECK(grd_buffer(client, 1));
}

const struct scenario sharing_scenarios[] = {
    {"publishing", run_publishing},
    {"opening-late", run_opening_late},
    {"versions", run_versions},
    {"loans", run_loans},
    {"remote", run_remote},
    {"wandering", run_wandering},
    {0},
};
