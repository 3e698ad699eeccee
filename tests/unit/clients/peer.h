// The daemon's end of a socket pair, played by a test.
#pragma once

#include "base/buffer.h"

#define PEER_TEXT 0x81
#define PEER_BINARY 0x82

void peer_send_bytes(int socket, const void *data, size_t size);
// `first_byte` holds the final bit and the opcode.
void peer_send(int socket, uint8_t first_byte, const void *data, size_t size);
void peer_send_text(int socket, const char *text);
// Replaces `payload` with that of the next frame, unmasked, and gives the frame's first byte.
uint8_t peer_receive(int socket, struct buffer *payload);
bool peer_has_input(int socket);
