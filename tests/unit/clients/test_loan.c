// Loans and their descriptors, against a scripted daemon that has a GPU and can misbehave.
#include "base/allocate.h"
#include "clients/c/client.h"
#include "tests/unit/clients/peer.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static grd_client *client;
static int peer;
static int listener;
static char folder[32];
static grd_id loan;

// A client whose loan has just begun.
static int start(void **state)
{
    (void)state;
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    peer = sockets[1];
    client = allocate(sizeof(*client));
    client->websocket =
        (struct websocket){.deliver = reply_deliver, .stream = {.socket = sockets[0]}};
    client->max_message = KIB;
    client->next_id = 1;
    client->devices = allocate_array(2, sizeof(*client->devices));
    client->devices[1].uuid = "GPU-00112233-4455-6677-8899-aabbccddeeff";
    client->device_count = 2;
    list_init(&client->reads);
    staging_init(&client->staging);

    snprintf(folder, sizeof(folder), "/tmp/grd-loan-XXXXXX");
    assert_non_null(mkdtemp(folder));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
    memcpy(client->endpoint.socket_path, address.sun_path, sizeof(client->endpoint.socket_path));
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(listen(listener, 1), 0);

    grd_id array = grd_vector(client, GRD_FLOAT64, 9, GRD_QUIET);
    loan = grd_borrow(client, grd_in(grd_range(array, 2, 3)), 0, GRD_ASYNC);
    peer_send_text(peer, "{\"id\":2,\"ok\":true,\"device\":1,\"ticket\":\"t1\",\"allocation\":5,"
                         "\"size\":2097152}");
    return 0;
}

static int finish(void **state)
{
    (void)state;
    unlink(client->endpoint.socket_path);
    rmdir(folder);
    grd_close(client);
    close(peer);
    close(listener);
    return 0;
}

// How many connections are ended without an answer, as by a restart, before the next is served.
static int hang_up_count;

struct exchange {
    const char *response;
    int descriptor; // or -1
    char request[256];
};

static void *answer(void *context)
{
    struct exchange *exchange = context;
    for (; hang_up_count > 0; hang_up_count--) {
        close(accept(listener, NULL, NULL));
    }
    int socket = accept(listener, NULL, NULL);
    recv(socket, exchange->request, sizeof(exchange->request) - 1, 0);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec text = {(char *)exchange->response, strlen(exchange->response)};
    struct msghdr message = {.msg_iov = &text, .msg_iovlen = 1};
    if (exchange->descriptor >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
        struct cmsghdr *header = (struct cmsghdr *)control;
        header->cmsg_len = CMSG_LEN(sizeof(int));
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &exchange->descriptor, sizeof(int));
    }
    sendmsg(socket, &message, MSG_NOSIGNAL);
    close(socket);
    return NULL;
}

static const struct grd_loan *describe_with(const char *response, int descriptor)
{
    struct exchange exchange = {.response = response, .descriptor = descriptor};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, answer, &exchange), 0);
    const struct grd_loan *result = grd_loan(client, loan);
    pthread_join(thread, NULL);
    assert_contains(exchange.request, "GET /v1/descriptors/t1 HTTP/1.1\r\n");
    return result;
}

static void test_a_loan_names_its_gpu_and_owns_its_descriptor(void **state)
{
    (void)state;
    const struct grd_loan *info = describe_with("HTTP/1.1 200 OK\r\n\r\n", STDERR_FILENO);
    assert_non_null(info);
    for (int i = 0; i < 16; i++) {
        assert_int_equal(info->device_uuid[i], i * 0x11);
    }
    assert_int_equal(info->device, 1);
    assert_int_equal(info->allocation, 5);
    assert_int_equal(info->allocation_size_bytes, 2 * MIB);
    assert_int_equal(info->offset_bytes, 16);
    assert_int_equal(info->size_bytes, 24);
    int descriptor = info->descriptor;
    assert_int_equal(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    grd_free(client, loan, GRD_QUIET);
    assert_int_equal(fcntl(descriptor, F_GETFD), -1);
}

static void test_a_missing_descriptor_is_explained_and_can_be_asked_for_again(void **state)
{
    (void)state;
    assert_null(describe_with("HTTP/1.1 404 Not Found\r\nA: b\r\n\r\nno such ticket\n", -1));
    assert_string_equal(grd_last_error(client)->message, "grd gave no descriptor: no such ticket");
    assert_non_null(describe_with("HTTP/1.1 200 OK\r\n\r\n", STDERR_FILENO));
}

static void test_a_fetch_that_meets_restarts_is_tried_again_but_not_for_ever(void **state)
{
    (void)state;
    hang_up_count = DIAL_MAX_PAUSES;
    assert_null(describe_with("", -1));
    assert_contains(grd_last_error(client)->message, "hung up");
    hang_up_count = 3;
    assert_non_null(describe_with("HTTP/1.1 200 OK\r\n\r\n", STDERR_FILENO));
}

static void test_a_socket_that_has_gone_is_named(void **state)
{
    (void)state;
    unlink(client->endpoint.socket_path);
    assert_null(grd_loan(client, loan));
    assert_contains(grd_last_error(client)->message, client->endpoint.socket_path);
    assert_contains(grd_last_error(client)->message, "No such file");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_loan_names_its_gpu_and_owns_its_descriptor),
        TEST(test_a_missing_descriptor_is_explained_and_can_be_asked_for_again),
        TEST(test_a_fetch_that_meets_restarts_is_tried_again_but_not_for_ever),
        TEST(test_a_socket_that_has_gone_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
