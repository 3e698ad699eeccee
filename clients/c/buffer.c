// Shared buffers: mapping them, and keeping those that the program asked for by their addresses,
// so that a transfer can tell that its data lies in one.
#include "clients/c/client.h"
#include "clients/c/ticket.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

char *buffer_map(const grd_client *client, const char *ticket, size_t size_bytes,
                 struct error *error)
{
    int descriptor = ticket_redeem(client->endpoint.socket_path, ticket, error);
    if (descriptor < 0) {
        return NULL;
    }
    char *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) {
        error_set(error, ERROR_FAILED, "cannot map a shared buffer of %zu bytes: %s", size_bytes,
                  strerror(errno));
        data = NULL;
    }
    close(descriptor);
    return data;
}

const struct shared_buffer *shared_buffer_find(const grd_client *client, const void *data)
{
    return ids_find(&client->buffers, (grd_id)(intptr_t)data);
}

void shared_buffer_free(void *buffer)
{
    struct shared_buffer *shared = buffer;
    munmap(shared->data, shared->size_bytes);
    free(shared);
}

// At once, since pinned memory is scarce.
static bool give_back(grd_client *client, grd_id id)
{
    return grd_free(client, id, GRD_QUIET) >= 0 && grd_flush(client) == 0;
}

void *grd_buffer(grd_client *client, size_t size_bytes)
{
    staging_make_way(client, size_bytes);
    if (!request_begin(client, "buffer", GRD_WAIT)) {
        return NULL;
    }
    json_put_unsigned(&client->request, "size", size_bytes);
    grd_id id = request_end(client, NULL);
    if (id < 0) {
        return NULL;
    }
    struct error error;
    char *data =
        buffer_map(client, json_get_string(client->reply, "ticket", ""), size_bytes, &error);
    if (!data) {
        give_back(client, id);
        client_fail(client, GRD_ERROR_FAILED, "%s", error.message);
        return NULL;
    }
    struct id_span addresses = {(intptr_t)data, (intptr_t)(data + size_bytes - 1)};
    struct shared_buffer *buffer = ids_add(&client->buffers, addresses, sizeof(*buffer));
    if (!buffer) {
        munmap(data, size_bytes);
        give_back(client, id);
        client_fail(client, GRD_ERROR_OUT_OF_MEMORY, "no memory for the buffer's handle");
        return NULL;
    }
    *buffer = (struct shared_buffer){addresses, id, data, size_bytes};
    client->staging.held_bytes += size_bytes;
    return data;
}

int grd_free_buffer(grd_client *client, void *buffer)
{
    if (!buffer) {
        return 0;
    }
    const struct shared_buffer *shared = shared_buffer_find(client, buffer);
    if (!shared || shared->data != buffer) {
        return (int)client_fail(client, GRD_ERROR_BAD_REQUEST,
                                "%p is not from this client's grd_buffer(), or is freed", buffer);
    }
    // The mapping goes even if the daemon has gone.
    bool is_given_back = give_back(client, shared->id);
    if (!client->is_in_callback) {
        client->staging.held_bytes -= shared->size_bytes;
        shared_buffer_free(ids_take(&client->buffers, shared->addresses.first));
    }
    return is_given_back ? 0 : -1;
}
