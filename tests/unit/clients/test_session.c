// Resuming, against a scripted daemon that restarts at the moments which a real one rarely hits.
#include "clients/c/client.h"
#include "protocol/frame.h"
#include "tests/unit/clients/peer.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#define UPGRADED "HTTP/1.1 101 OK\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"
#define FULL "HTTP/1.1 503 Service Unavailable\r\n\r\ntoo many\n"
#define RESUME "{\"id\":0,\"op\":\"hello\",\"resume\":\"secret\"}"
#define CLOSE 0x88

static grd_client *client;
static char folder[32];
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static int listener;
static pthread_t daemon_thread;
static struct buffer sent;

// Takes a connection as far as its hello, which is left in `sent`.
static int take_hello(void)
{
    int peer = accept(listener, NULL, NULL);
    char request[1024];
    assert_true(recv(peer, request, sizeof(request), 0) > 0);
    peer_send_bytes(peer, UPGRADED, strlen(UPGRADED));
    peer_receive(peer, &sent);
    return peer;
}

static int greet(int accepted)
{
    int peer = take_hello();
    char reply[128];
    snprintf(reply, sizeof(reply),
             "{\"id\":0,\"ok\":true,\"resume\":\"secret\",\"accepted\":%d,"
             "\"limits\":{\"max_message\":16777216}}",
             accepted);
    peer_send_text(peer, reply);
    return peer;
}

static void expect_text(int peer, const char *part)
{
    assert_int_equal(peer_receive(peer, &sent), PEER_TEXT);
    assert_contains(buffer_string(&sent), part);
}

static void close_after_client(int peer)
{
    for (char ignored[4096]; recv(peer, ignored, sizeof(ignored), 0) > 0;) {
    }
    close(peer);
}

static int connect_to(void *(*script)(void *))
{
    snprintf(folder, sizeof(folder), "/tmp/grd-session-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(pthread_create(&daemon_thread, NULL, script, NULL), 0);
    struct grd_options options = {.address = address.sun_path, .flags = GRD_OPTION_NO_STAGING};
    return grd_connect(&client, &options);
}

static int finish(void **state)
{
    (void)state;
    grd_close(client);
    pthread_join(daemon_thread, NULL);
    close(listener);
    unlink(address.sun_path);
    rmdir(folder);
    buffer_fini(&sent);
    return 0;
}

static void *restart_at_every_step(void *unused)
{
    close(accept(listener, NULL, NULL));
    close(take_hello());
    int first = greet(0);
    expect_text(first, "[{\"id\":1,");
    expect_text(first, "[{\"id\":2,");
    expect_text(first, "[{\"id\":3,");
    peer_send_bytes(first, "\x81\x20{\"id\":3,\"err", 14);
    shutdown(first, SHUT_WR);

    int crowded = accept(listener, NULL, NULL);
    peer_send_bytes(crowded, FULL, strlen(FULL));
    close(crowded);
    close(accept(listener, NULL, NULL));
    close(take_hello());
    assert_string_equal(buffer_string(&sent), RESUME);
    assert_int_equal(recv(first, &(char){0}, 1, MSG_DONTWAIT), -1);
    int second = greet(1);
    expect_text(second, "{\"id\":2,");
    expect_text(second, "{\"id\":3,");
    peer_send(second, CLOSE, "\x03\xf4", 2);

    int third = greet(2);
    peer_send_text(third, "{\"id\":0,\"ok\":true,\"accepted\":3}");
    expect_text(third, "{\"id\":3,");
    peer_send_text(third, "{\"id\":3,\"ok\":true}");
    close_after_client(first);
    close_after_client(second);
    close_after_client(third);
    return unused;
}

static void test_only_what_the_daemon_lacks_is_sent_again(void **state)
{
    (void)state;
    assert_int_equal(connect_to(restart_at_every_step), 0);
    grd_free(client, 7, GRD_QUIET);
    assert_int_equal(grd_flush(client), 0);
    grd_free(client, 8, GRD_QUIET);
    assert_int_equal(grd_flush(client), 0);
    assert_int_equal(grd_sync(client, GRD_WAIT), 3);
    assert_int_equal(backlog_size(&client->session.backlog), 0);
}

static char payload[MIB];

static void *restart_within_a_write(void *unused)
{
    int first = greet(0);
    expect_text(first, "\"array\"");
    assert_true(recv(first, &(char){0}, 1, 0) == 1);
    shutdown(first, SHUT_WR);

    int second = greet(1);
    assert_int_equal(peer_receive(second, &sent), PEER_BINARY);
    struct frame frame;
    assert_true(frame_parse(&frame, sent.data, sent.size, &(struct error){0}));
    assert_int_equal(frame.payload_size, sizeof(payload));
    assert_null(memchr(frame.payload, 0, frame.payload_size));
    peer_send_text(second, "{\"event\":\"accepted\",\"id\":2}");
    close(first);
    close_after_client(second);
    return unused;
}

static void test_a_large_write_is_not_copied_but_outlasts_a_restart(void **state)
{
    (void)state;
    assert_int_equal(connect_to(restart_within_a_write), 0);
    memset(payload, 1, sizeof(payload));
    grd_id array = grd_vector(client, GRD_UINT8, sizeof(payload), GRD_QUIET);
    assert_int_equal(grd_write(client, array, 0, payload, sizeof(payload), GRD_QUIET), 2);
    memset(payload, 0, sizeof(payload));
    assert_true(client->session.backlog.entries.capacity < 4 * KIB);
}

static void *acknowledge_each_batch(void *unused)
{
    int peer = greet(0);
    while (peer_receive(peer, &sent) == PEER_TEXT && !strstr(buffer_string(&sent), "sync")) {
        const char *last_id = strchr(strrchr(sent.data, '{'), ':') + 1;
        char event[64];
        snprintf(event, sizeof(event), "{\"event\":\"accepted\",\"id\":%ld}",
                 strtol(last_id, NULL, 10));
        peer_send_text(peer, event);
    }
    peer_send(peer, CLOSE, "\x03\xe9", 2);
    close_after_client(peer);
    return unused;
}

static void
test_a_client_that_never_waits_keeps_little_and_does_not_resume_after_a_stop(void **state)
{
    (void)state;
    assert_int_equal(connect_to(acknowledge_each_batch), 0);
    for (int i = 0; i < 200000; i++) {
        assert_true(grd_free(client, 1, GRD_QUIET) > 0);
    }
    assert_true(client->session.backlog.entries.capacity <= 8 * MIB);
    assert_int_equal(grd_sync(client, GRD_WAIT), -1);
    assert_contains(grd_last_error(client)->message, "code 1001");
}

static void *always_hang_up(void *unused)
{
    for (int i = 0; i <= DIAL_MAX_PAUSES; i++) {
        close(take_hello());
    }
    return unused;
}

static void test_a_peer_that_always_hangs_up_is_given_up(void **state)
{
    (void)state;
    assert_int_equal(connect_to(always_hang_up), -1);
    assert_int_equal(grd_last_error(client)->code, GRD_ERROR_CONNECTION);
    assert_contains(grd_last_error(client)->message, "hung up");
}

static void *refuse_and_hang_up(void *unused)
{
    int peer = take_hello();
    peer_send_text(peer, "{\"id\":0,\"error\":{\"code\":\"limit\",\"message\":\"too many\"}}");
    close(peer);
    return unused;
}

static void test_a_refused_hello_is_quoted_and_not_repeated(void **state)
{
    (void)state;
    assert_int_equal(connect_to(refuse_and_hang_up), -1);
    assert_int_equal(grd_last_error(client)->code, GRD_ERROR_LIMIT);
    assert_string_equal(grd_last_error(client)->message, "too many");
}

#define TEST(name) cmocka_unit_test_teardown(name, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_only_what_the_daemon_lacks_is_sent_again),
        TEST(test_a_large_write_is_not_copied_but_outlasts_a_restart),
        TEST(test_a_client_that_never_waits_keeps_little_and_does_not_resume_after_a_stop),
        TEST(test_a_peer_that_always_hangs_up_is_given_up),
        TEST(test_a_refused_hello_is_quoted_and_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
