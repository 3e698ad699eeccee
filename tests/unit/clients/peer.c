#include "tests/unit/clients/peer.h"

#include "tests/unit/unit.h"

#include <endian.h>
#include <sys/socket.h>

void peer_send_bytes(int socket, const void *data, size_t size)
{
    assert_int_equal(send(socket, data, size, MSG_NOSIGNAL), size);
}

void peer_send(int socket, uint8_t first_byte, const void *data, size_t size)
{
    uint8_t header[] = {first_byte, size < 126 ? (uint8_t)size : size <= UINT16_MAX ? 126 : 127};
    peer_send_bytes(socket, header, sizeof(header));
    if (header[1] == 126) {
        peer_send_bytes(socket, &(uint16_t){htobe16((uint16_t)size)}, 2);
    } else if (header[1] == 127) {
        peer_send_bytes(socket, &(uint64_t){htobe64(size)}, 8);
    }
    peer_send_bytes(socket, data, size);
}

void peer_send_text(int socket, const char *text)
{
    peer_send(socket, PEER_TEXT, text, strlen(text));
}

static void receive_bytes(int socket, void *data, size_t size)
{
    if (size) {
        assert_int_equal(recv(socket, data, size, MSG_WAITALL), size);
    }
}

uint8_t peer_receive(int socket, struct buffer *payload)
{
    uint8_t header[2] = {0};
    receive_bytes(socket, header, sizeof(header));
    assert_true(header[1] & 0x80);
    uint64_t size = header[1] & 0x7f;
    if (size >= 126) {
        size_t length_size = size == 126 ? 2 : 8;
        size = 0;
        receive_bytes(socket, (char *)&size + 8 - length_size, length_size);
        size = be64toh(size);
        assert_true(size >= (length_size == 2 ? 126 : UINT16_MAX + 1));
    }
    uint8_t mask[4] = {0};
    receive_bytes(socket, mask, sizeof(mask));
    payload->size = 0;
    uint8_t *data = (uint8_t *)buffer_extend(payload, size);
    receive_bytes(socket, data, size);
    for (size_t i = 0; i < size; i++) {
        data[i] ^= mask[i % 4];
    }
    return header[0];
}

bool peer_has_input(int socket)
{
    return recv(socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}
