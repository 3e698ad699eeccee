#include "clients/c/upgrade.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

// The example pair of RFC 6455. The answer shows that the peer speaks WebSocket, and a fixed key
// spares every client the setting up of a library for SHA-1.
#define HANDSHAKE_KEY "dGhlIHNhbXBsZSBub25jZQ=="
#define HANDSHAKE_ANSWER "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
#define MAX_ANSWER_SIZE (64 * KIB)
#define LENGTH_HEADER "\r\nContent-Length:"

struct exchange {
    struct stream *stream;
    struct buffer *input;
    struct error *error;
    uint64_t deadline_ns;
};

static bool await_turn(const struct exchange *exchange, bool is_writing)
{
    if (clock_now_ns() >= exchange->deadline_ns || exchange->input->size >= MAX_ANSWER_SIZE) {
        return FAIL(exchange->error, ERROR_FAILED,
                    "no answer to the WebSocket handshake: is this grd's address?");
    }
    return stream_await(exchange->stream, is_writing, exchange->deadline_ns, exchange->error);
}

static bool send_request(const struct exchange *exchange, const struct endpoint *endpoint)
{
    char request[sizeof(endpoint->host) + sizeof(endpoint->path) + 256];
    size_t size = (size_t)snprintf(request, sizeof(request),
                                   "GET %s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\n"
                                   "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                                   "Sec-WebSocket-Key: " HANDSHAKE_KEY "\r\n\r\n",
                                   endpoint->path, endpoint->host);
    for (size_t sent = 0; sent < size;) {
        struct iovec rest = {request + sent, size - sent};
        ssize_t count = stream_write(exchange->stream, &rest, 1, exchange->error);
        // A daemon that has no room may answer and hang up before it is asked.
        if (count == 0 && stream_is_ending(exchange->stream)) {
            break;
        }
        if (count < 0 || (count == 0 && !await_turn(exchange, true))) {
            return false;
        }
        sent += (size_t)count;
    }
    return true;
}

static bool read_more(const struct exchange *exchange)
{
    struct buffer *input = exchange->input;
    if (!await_turn(exchange, false)) {
        return false;
    }
    if (!buffer_reserve(input, MAX_ANSWER_SIZE)) {
        return stream_fail(exchange->error, "no memory for its answer");
    }
    struct iovec room = {input->data + input->size, MAX_ANSWER_SIZE};
    ssize_t count = stream_read(exchange->stream, &room, 1, exchange->error);
    input->size += count > 0 ? (size_t)count : 0;
    return count >= 0;
}

// Quotes the answer's first line, and that of its text.
static bool explain_refusal(const struct exchange *exchange, size_t head_size)
{
    struct buffer *input = exchange->input;
    const char *length = strcasestr(input->data, LENGTH_HEADER);
    size_t text_size = length ? strtoul(length + strlen(LENGTH_HEADER), NULL, 10) : 0;
    bool is_full = strstr(input->data, " 503 ") == input->data + strlen("HTTP/1.1");
    if (is_full && !length) {
        text_size = SIZE_MAX;
    }
    while (input->size - head_size < text_size && read_more(exchange)) {
    }
    // It was an answer, however the connection ended after it.
    exchange->stream->has_ended = false;
    buffer_string(input);
    const char *text = input->data + head_size;
    text_size = strnlen(text, min_u64(input->size - head_size, 300));
    if (text_size == 0 || *text == '<') {
        text = "is this grd's address?";
        text_size = strlen(text);
    }
    return FAIL(exchange->error, is_full ? ERROR_LIMIT : ERROR_FAILED,
                "the WebSocket handshake was refused with \"%.*s\": %.*s",
                (int)min_u64(strcspn(input->data, "\r"), 80), input->data,
                (int)min_u64(strcspn(text, "\r\n"), text_size), text);
}

bool upgrade(struct stream *stream, const struct endpoint *endpoint, struct buffer *input,
             struct error *error)
{
    struct exchange exchange = {stream, input, error, clock_now_ns() + DIAL_TIMEOUT_MS * NS_PER_MS};
    if (!send_request(&exchange, endpoint)) {
        return false;
    }
    char *end;
    while (!(end = strstr(buffer_string(input), "\r\n\r\n"))) {
        if (!read_more(&exchange)) {
            return false;
        }
    }
    *end = '\0';
    size_t head_size = (size_t)(end - input->data) + 4;
    const char *accepted = "HTTP/1.1 101 ";
    if (strncmp(input->data, accepted, strlen(accepted)) != 0 ||
        !strstr(input->data, HANDSHAKE_ANSWER)) {
        return explain_refusal(&exchange, head_size);
    }
    input->size -= head_size;
    memmove(input->data, input->data + head_size, input->size);
    return true;
}
