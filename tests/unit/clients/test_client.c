// What libgrd puts on the wire, and what it makes of replies that a real daemon gives too rarely
// for an end-to-end test.
#include "base/allocate.h"
#include "clients/c/client.h"
#include "protocol/frame.h"
#include "tests/unit/clients/peer.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_MESSAGE 1024

static grd_client *client;
static int peer;
static struct buffer sent;

// A client that has just been greeted.
static int start(void **state)
{
    (void)state;
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    peer = sockets[1];
    client = allocate(sizeof(*client));
    client->websocket = (struct websocket){
        .deliver = reply_deliver, .place = reply_place, .stream = {.socket = sockets[0]}};
    client->max_message = MAX_MESSAGE;
    client->next_id = 1;
    list_init(&client->reads);
    staging_init(&client->staging);
    return 0;
}

static int finish(void **state)
{
    (void)state;
    grd_close(client);
    close(peer);
    buffer_fini(&sent);
    return 0;
}

static int receive_batch_size(void)
{
    assert_int_equal(peer_receive(peer, &sent), PEER_TEXT);
    assert_true(sent.size <= MAX_MESSAGE);
    cJSON *batch = cJSON_Parse(buffer_string(&sent));
    int size = cJSON_GetArraySize(batch);
    cJSON_Delete(batch);
    return size;
}

static void send_data(const char *json, const char *payload)
{
    char message[256];
    size_t size = frame_header_size(strlen(json));
    frame_write_header(message, json, strlen(json));
    memcpy(message + size, payload, strlen(payload) + 1);
    peer_send(peer, PEER_BINARY, message, size + strlen(payload));
}

static void receive_all(void)
{
    while (peer_has_input(peer)) {
        peer_receive(peer, &sent);
    }
}

// Appends a short WebSocket frame with a piece of a read.
static void append_data(struct buffer *stream, grd_id id, int offset, const char *payload,
                        const char *ending)
{
    char json[64];
    size_t json_size = (size_t)snprintf(json, sizeof(json), "{\"id\":%d,\"offset\":%d%s}", (int)id,
                                        offset, ending);
    size_t header_size = frame_header_size(json_size);
    buffer_append(stream, (uint8_t[]){PEER_BINARY, (uint8_t)(header_size + strlen(payload))}, 2);
    frame_write_header(buffer_extend(stream, header_size), json, json_size);
    buffer_append_string(stream, payload);
}

static void test_batches_grow_up_to_a_message_and_start_small_after_a_wait(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        grd_free(client, 1, GRD_QUIET);
    }
    for (int size = 1; size <= 16; size *= 2) {
        assert_int_equal(receive_batch_size(), size);
    }
    assert_int_equal(grd_poll(client, 0), 0);
    int rest = 0;
    while (peer_has_input(peer)) {
        rest += receive_batch_size();
    }
    assert_int_equal(rest, 100 - 31);
    grd_free(client, 1, GRD_QUIET);
    assert_int_equal(receive_batch_size(), 1);
}

static void test_values_are_written_exactly(void **state)
{
    (void)state;
    struct grd_launch launch = {
        .module = 7,
        .kernel = "k",
        .grid = {2, 0, 3},
        .block = {4},
        .device = GRD_ON_DEVICE(0),
        GRD_ARGUMENTS(grd_int(INT64_MIN), grd_uint((1ULL << 53) - 1), grd_uint(1ULL << 53),
                      grd_float(NAN), grd_float(-0.0), grd_complex(0.1, -INFINITY), grd_bool(true),
                      grd_null(), grd_bytes("abcd", 4), grd_out(grd_range(3, 4, 5))),
    };
    assert_int_equal(grd_launch(client, &launch, GRD_ASYNC), 1);
    peer_receive(peer, &sent);
    assert_string_equal(
        buffer_string(&sent),
        "[{\"id\":1,\"op\":\"launch\",\"module\":7,\"kernel\":\"k\",\"grid\":[2,1,3],\"block\":4,"
        "\"device\":0,\"args\":[\"-9223372036854775808\",9007199254740991,\"9007199254740992\","
        "\"nan\",-0.0,[0.1,\"-inf\"],true,null,{\"bytes\":\"YWJjZA==\"},"
        "{\"offset\":4,\"count\":5,\"array\":3,\"access\":\"out\"}]}]");
}

static void test_a_split_write_waits_for_every_piece_and_keeps_the_error(void **state)
{
    (void)state;
    static const double data[200];
    grd_id array = grd_vector(client, GRD_FLOAT64, COUNT_OF(data), GRD_QUIET);
    grd_id write = grd_write(client, array, 0, data, sizeof(data), GRD_ASYNC);
    assert_int_equal(write, 3);
    peer_send_text(peer, "{\"id\":3,\"error\":{\"code\":\"new\",\"message\":\"m\",\"log\":\"l\"}}");
    assert_int_equal(grd_poll(client, -1), 1);
    assert_false(grd_is_done(client, write));
    peer_send_text(peer, "{\"id\":2,\"ok\":true}");
    assert_int_equal(grd_wait(client, write), -1);
    assert_int_equal(grd_last_error(client)->code, GRD_ERROR_UNKNOWN);
    assert_string_equal(grd_last_error(client)->log, "l");
}

static void test_a_sync_waits_for_a_read_that_it_overtook(void **state)
{
    (void)state;
    char data[5] = "";
    grd_read(client, grd_vector(client, GRD_INT16, 9, GRD_QUIET), 5, data, 4, GRD_QUIET);
    grd_id sync = grd_sync(client, GRD_ASYNC);
    peer_send_text(peer, "[{\"event\":\"new\"},{\"id\":3,\"ok\":true}]");
    assert_int_equal(grd_poll(client, -1), 1);
    assert_false(grd_is_done(client, sync));
    send_data("{\"id\":2,\"offset\":5}", "ab");
    send_data("{\"id\":2,\"offset\":6,\"ok\":true}", "cd");
    assert_int_equal(grd_wait(client, sync), sync);
    assert_string_equal(data, "abcd");
    assert_null(client->pending);
}

static void test_data_outside_a_read_is_not_stored(void **state)
{
    (void)state;
    char data[4] = "";
    grd_id array = grd_vector(client, GRD_UINT8, 9, GRD_QUIET);
    send_data("{\"id\":2,\"offset\":1,\"ok\":true}", "abcd");
    assert_int_equal(grd_read(client, array, 0, data, sizeof(data), GRD_WAIT), -1);
    assert_int_equal(grd_last_error(client)->code, GRD_ERROR_CONNECTION);
    assert_string_equal(data, "");
}

static void test_a_read_lands_in_place_wherever_its_messages_are_cut(void **state)
{
    (void)state;
    grd_id array = grd_vector(client, GRD_UINT8, 9, GRD_QUIET);
    for (size_t step = 1; step <= 100; step++) {
        char data[10] = "";
        grd_id read = grd_read(client, array, 0, data, 9, GRD_ASYNC);
        receive_all();
        struct buffer stream = {0};
        append_data(&stream, read, 0, "abcde", "");
        append_data(&stream, read, 5, "fghi", ",\"ok\":true");
        for (size_t at = 0; at < stream.size; at += step) {
            assert_false(grd_is_done(client, read));
            peer_send_bytes(peer, stream.data + at, min_u64(step, stream.size - at));
            assert_true(grd_poll(client, 0) >= 0);
        }
        assert_int_equal(grd_wait(client, read), read);
        assert_string_equal(data, "abcdefghi");
        buffer_fini(&stream);
    }
}

static void test_a_cut_message_gets_no_place_outside_its_read(void **state)
{
    (void)state;
    char data[4] = "";
    grd_id read = grd_read(client, grd_vector(client, GRD_UINT8, 9, GRD_QUIET), 0, data,
                           sizeof(data), GRD_ASYNC);
    struct buffer stream = {0};
    append_data(&stream, read, 0, "abcde", ",\"ok\":true");
    peer_send_bytes(peer, stream.data, stream.size - 1);
    assert_int_equal(grd_poll(client, 0), 0);
    peer_send_bytes(peer, "e", 1);
    assert_int_equal(grd_wait(client, read), -1);
    assert_contains(grd_last_error(client)->message, "did not ask for");
    assert_string_equal(data, "");
    buffer_fini(&stream);
}

static void test_a_transfer_in_a_shared_buffer_is_one_request_without_data(void **state)
{
    (void)state;
    const size_t size = 64 * KIB;
    char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct id_span addresses = {(intptr_t)data, (intptr_t)(data + size - 1)};
    struct shared_buffer *buffer = ids_add(&client->buffers, addresses, sizeof(*buffer));
    *buffer = (struct shared_buffer){addresses, 77, data, size};
    grd_id array = grd_vector(client, GRD_INT32, size, GRD_QUIET);
    receive_all();
    grd_write_deferred(client, array, 3, data + 8, 40000, GRD_QUIET);
    grd_read(client, array, 1, data + size - 4, 4, GRD_ASYNC);
    assert_int_equal(peer_receive(peer, &sent), PEER_TEXT);
    assert_string_equal(buffer_string(&sent),
                        "[{\"id\":2,\"op\":\"write\",\"array\":1,\"offset\":3,\"count\":10000,"
                        "\"buffer\":77,\"buffer_offset\":8,\"quiet\":true},"
                        "{\"id\":3,\"op\":\"read\",\"array\":1,\"offset\":1,\"count\":1,"
                        "\"buffer\":77,\"buffer_offset\":65532}]");
}

static void test_a_reply_outlives_its_connection(void **state)
{
    (void)state;
    grd_id status = grd_status(client, GRD_ASYNC);
    const char *reply = "{\"id\":1,\"ok\":true,\"a\\\"\":[9007199254740991,{\"b\":null},[]]}";
    peer_send_text(peer, reply);
    peer_send(peer, 0x88, "", 0);
    assert_int_equal(grd_wait(client, status), status);
    assert_string_equal(grd_reply(client), reply);
    assert_int_equal(grd_status(client, GRD_WAIT), -1);
    assert_contains(grd_last_error(client)->message, "closed the connection");
}

static void count_dropped(void *total, uint64_t count)
{
    *(uint64_t *)total += count;
    assert_int_equal(grd_sync(client, GRD_WAIT), -1);
    assert_contains(grd_last_error(client)->message, "callback");
}

static void test_a_callback_hears_of_lost_events_and_cannot_wait(void **state)
{
    (void)state;
    uint64_t total = 0;
    grd_set_callbacks(client, &(struct grd_callbacks){.context = &total, .dropped = count_dropped});
    peer_send_text(peer, "[{\"event\":\"dropped\",\"count\":12},{\"event\":\"task\"}]");
    assert_int_equal(grd_poll(client, -1), 1);
    assert_int_equal(total, 12);
    assert_false(peer_has_input(peer));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_batches_grow_up_to_a_message_and_start_small_after_a_wait),
        TEST(test_values_are_written_exactly),
        TEST(test_a_split_write_waits_for_every_piece_and_keeps_the_error),
        TEST(test_a_sync_waits_for_a_read_that_it_overtook),
        TEST(test_data_outside_a_read_is_not_stored),
        TEST(test_a_read_lands_in_place_wherever_its_messages_are_cut),
        TEST(test_a_cut_message_gets_no_place_outside_its_read),
        TEST(test_a_transfer_in_a_shared_buffer_is_one_request_without_data),
        TEST(test_a_reply_outlives_its_connection),
        TEST(test_a_callback_hears_of_lost_events_and_cannot_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
