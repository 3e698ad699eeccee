// Loans. The reply to a borrow says where the memory is; its descriptor is fetched when the program
// asks for the loan's description.
#include "clients/c/client.h"
#include "clients/c/ticket.h"

#include "protocol/parameter.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct loan {
    struct id_span ids;
    bool has_begun;
    char ticket[257];
    struct grd_loan info;
};

void loan_free(void *loan)
{
    const struct loan *ended = loan;
    if (ended && ended->info.descriptor >= 0) {
        close(ended->info.descriptor);
    }
    free(loan);
}

// "GPU-", then the bytes in hexadecimal, with dashes among them.
static void parse_uuid(const char *text, uint8_t *bytes, size_t size)
{
    const char *at = strchrnul(text, '-');
    for (size_t i = 0; i < size; i++, at += 2) {
        at += *at == '-';
        if (!isxdigit((unsigned char)at[0]) || !isxdigit((unsigned char)at[1])) {
            return;
        }
        bytes[i] = (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    }
}

static void hear_borrow(grd_client *client, grd_id id, const cJSON *reply)
{
    // It is gone if the borrow has failed, or the program has released it.
    struct loan *loan = ids_find(&client->loans, id);
    if (!loan) {
        return;
    }
    loan->has_begun = true;
    snprintf(loan->ticket, sizeof(loan->ticket), "%s", json_get_string(reply, "ticket", ""));
    loan->info.device = (uint32_t)json_get_unsigned(reply, "device", 0);
    loan->info.allocation = json_get_unsigned(reply, "allocation", 0);
    loan->info.allocation_size_bytes = json_get_unsigned(reply, "size", 0);
    const struct grd_device *device = grd_device(client, loan->info.device);
    parse_uuid(device ? device->uuid : "", loan->info.device_uuid, sizeof(loan->info.device_uuid));
}

// Remembers the loan that the request which is begun will create, or refuses that.
static bool add_loan(grd_client *client, struct range range)
{
    const struct array *array = array_find(client, range.array);
    if (!array) {
        return false;
    }
    struct id_span ids = {client->next_id, client->next_id};
    struct loan *loan = ids_add(&client->loans, ids, sizeof(*loan));
    if (!loan) {
        request_refuse(client, GRD_ERROR_OUT_OF_MEMORY, "no memory for the loan's handle");
        return false;
    }
    loan->info.descriptor = -1;
    loan->info.offset_bytes = range.offset * dtype_size(array->dtype);
    loan->info.size_bytes = min_u64(range.count, array->info.count) * dtype_size(array->dtype);
    return true;
}

grd_id grd_borrow(grd_client *client, struct grd_value range, uint32_t device, enum grd_mode mode)
{
    if (!request_begin_task(client, "borrow", mode) ||
        !value_put_range(client, "what is borrowed", &range)) {
        return FAILED_ID;
    }
    if (mode == GRD_QUIET) {
        return request_refuse(client, GRD_ERROR_BAD_REQUEST,
                              "a quiet borrow would never be heard to begin");
    }
    if (!range.access) {
        return request_refuse(client, GRD_ERROR_BAD_REQUEST,
                              "what is borrowed needs grd_in(), grd_out() or grd_inout()");
    }
    json_put_string(&client->request, "access", access_name((enum access)range.access));
    request_put_device(client, device);
    struct pending *pending = add_loan(client, value_range(&range)) ? request_expect(client) : NULL;
    if (!pending) {
        return FAILED_ID;
    }
    pending->hear = hear_borrow;
    return request_send(client, NULL) ? request_finish(client) : FAILED_ID;
}

// A borrow that failed has its error until grd_wait() collects it.
static void explain_absence(grd_client *client, grd_id loan)
{
    const struct pending *borrow = ids_find(&client->pending, loan);
    const cJSON *error = borrow ? json_get(borrow->reply, "error") : NULL;
    if (error) {
        struct grd_error cause = failure_parse(error, loan);
        failure_set(&client->last_failure, &cause);
    } else {
        client_fail(client, GRD_ERROR_NOT_FOUND,
                    "there is no loan %" PRId64 ": it failed, has ended or was never made", loan);
    }
}

const struct grd_loan *grd_loan(grd_client *client, grd_id loan)
{
    // This keeps the error of a call that failed inside the arguments.
    if (loan < 0 || !client_is_usable(client)) {
        return NULL;
    }
    struct loan *found;
    while ((found = ids_find(&client->loans, loan)) && !found->has_begun) {
        if (!client_listen(client, -1)) {
            return NULL;
        }
    }
    if (!found) {
        explain_absence(client, loan);
        return NULL;
    }
    if (found->info.descriptor < 0) {
        struct error error;
        found->info.descriptor = ticket_redeem(client->endpoint.socket_path, found->ticket, &error);
        if (found->info.descriptor < 0) {
            client_fail(client, GRD_ERROR_FAILED, "%s", error.message);
            return NULL;
        }
    }
    return &found->info;
}

grd_id grd_release(grd_client *client, grd_id loan, bool spoil, enum grd_mode mode)
{
    if (!request_begin(client, "release", mode) || !request_put_id(client, "loan", loan)) {
        return FAILED_ID;
    }
    loan_free(ids_take(&client->loans, loan));
    json_put_flag(&client->request, "spoil", spoil);
    return request_end(client, NULL);
}
