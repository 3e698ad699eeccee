// libgrd's WebSocket framing, against a scripted peer.
#include "base/allocate.h"
#include "clients/c/websocket.h"
#include "tests/unit/clients/peer.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define ACCEPTED "HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"
// More than a socket's buffers hold.
#define LARGE_SIZE (4 * MIB)

static struct websocket websocket;
static int peer;
static struct buffer delivered; // each message, then | for text or # for binary
static struct buffer sent;

static bool deliver(struct websocket *from, bool is_binary, const char *data, size_t size)
{
    (void)from;
    buffer_append(&delivered, data, size);
    buffer_append_string(&delivered, is_binary ? "#" : "|");
    return true;
}

static bool open_with(const char *answer, bool is_local)
{
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    peer = sockets[1];
    peer_send_bytes(peer, answer, strlen(answer));
    websocket = (struct websocket){.deliver = deliver};
    struct endpoint endpoint = {
        .socket = sockets[0], .is_local = is_local, .host = "host:1", .path = "/v1"};
    bool is_open = websocket_open(&websocket, &endpoint);
    char request[1024] = "";
    assert_true(recv(peer, request, sizeof(request) - 1, 0) > 0);
    assert_contains(request, "GET /v1 HTTP/1.1\r\nHost: host:1\r\n");
    return is_open;
}

static int finish(void **state)
{
    (void)state;
    websocket_close(&websocket);
    close(peer);
    buffer_fini(&delivered);
    buffer_fini(&sent);
    return 0;
}

static void test_every_length_survives_with_and_without_a_mask(void **state)
{
    static const size_t sizes[] = {1, 2, 125, 126, 127, 65535, 65536, 70001};
    char *data = allocate(70001);
    for (size_t i = 0; i < 70001; i++) {
        data[i] = (char)(i * 7 + i / 256);
    }
    for (int is_local = 0; is_local <= 1; is_local++) {
        assert_true(open_with(ACCEPTED, is_local));
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct iovec parts[] = {{data, 1}, {data + 1, sizes[i] - 1}};
            assert_true(websocket_send(&websocket, true, parts, 2));
            assert_int_equal(peer_receive(peer, &sent), PEER_BINARY);
            assert_int_equal(sent.size, sizes[i]);
            assert_memory_equal(sent.data, data, sizes[i]);

            delivered.size = 0;
            peer_send(peer, PEER_BINARY, data, sizes[i]);
            assert_true(websocket_receive(&websocket, -1));
            assert_int_equal(delivered.size, sizes[i] + 1);
            assert_memory_equal(delivered.data, data, sizes[i]);
        }
        if (!is_local) {
            finish(state);
        }
    }
    free(data);
}

static void test_fragments_join_around_a_ping_a_byte_at_a_time(void **state)
{
    (void)state;
    static const char stream[] = "\x01\x02he\x89\x02hi\x00\x01l\x80\x02lo\x82\x01z";
    assert_true(open_with(ACCEPTED, true));
    for (size_t i = 0; i < sizeof(stream) - 1; i++) {
        peer_send_bytes(peer, &stream[i], 1);
        assert_true(websocket_receive(&websocket, 0));
    }
    assert_string_equal(buffer_string(&delivered), "hello|z#");
    assert_int_equal(peer_receive(peer, &sent), 0x8a);
    assert_string_equal(buffer_string(&sent), "hi");
}

static void *talk_before_listening(void *data)
{
    peer_send(peer, PEER_BINARY, data, LARGE_SIZE);
    peer_receive(peer, &sent);
    return NULL;
}

static void test_a_send_reads_while_the_peer_does_not(void **state)
{
    (void)state;
    assert_true(open_with(ACCEPTED, true));
    char *data = allocate(LARGE_SIZE);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, talk_before_listening, data), 0);
    assert_true(websocket_send(&websocket, true, &(struct iovec){data, LARGE_SIZE}, 1));
    pthread_join(thread, NULL);
    assert_true(delivered.size || websocket_receive(&websocket, -1));
    assert_int_equal(delivered.size, LARGE_SIZE + 1);
    assert_int_equal(sent.size, LARGE_SIZE);
    free(data);
}

static void test_a_send_after_a_close_gives_its_reason_and_no_signal(void **state)
{
    (void)state;
    assert_true(open_with(ACCEPTED, true));
    peer_send(peer, 0x88, "\x03\xe9stopping", 10);
    shutdown(peer, SHUT_RDWR);
    assert_false(websocket_send(&websocket, false, &(struct iovec){"{}", 2}, 1));
    assert_contains(websocket.error.message, "(code 1001): stopping");
}

static void test_broken_frames_end_the_connection(void **state)
{
    static const char *const cases[][2] = {
        {"\x80\x01x", "out of order"}, {"\x01\x01x\x81\x01y", "out of order"},
        {"\x81\x81mask?", "masked"},   {"\xc1\x01x", "malformed"},
        {"\x81\x05xy", "hung up"},     {"\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff", "no memory"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (i > 0) {
            finish(state);
        }
        assert_true(open_with(ACCEPTED, true));
        peer_send_bytes(peer, cases[i][0], strlen(cases[i][0]));
        shutdown(peer, SHUT_WR);
        assert_false(websocket_receive(&websocket, -1));
        assert_contains(websocket.error.message, cases[i][1]);
    }
}

static void test_a_refused_handshake_is_quoted(void **state)
{
    (void)state;
    assert_false(open_with("HTTP/1.1 403 Forbidden\r\nServer: x\r\n\r\n", true));
    assert_contains(websocket.error.message, "\"HTTP/1.1 403 Forbidden\"");
}

static void test_a_daemon_without_room_is_quoted(void **state)
{
    (void)state;
    assert_false(open_with("HTTP/1.1 503 Busy\r\ncontent-length: 9\r\n\r\ntoo many\n", true));
    assert_contains(websocket.error.message, "\"HTTP/1.1 503 Busy\": too many");
    assert_int_equal(websocket.error.code, ERROR_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_every_length_survives_with_and_without_a_mask, finish),
        cmocka_unit_test_teardown(test_fragments_join_around_a_ping_a_byte_at_a_time, finish),
        cmocka_unit_test_teardown(test_a_send_reads_while_the_peer_does_not, finish),
        cmocka_unit_test_teardown(test_a_send_after_a_close_gives_its_reason_and_no_signal, finish),
        cmocka_unit_test_teardown(test_broken_frames_end_the_connection, finish),
        cmocka_unit_test_teardown(test_a_refused_handshake_is_quoted, finish),
        cmocka_unit_test_teardown(test_a_daemon_without_room_is_quoted, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
