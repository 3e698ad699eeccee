// printf on a GPU. The driver's own would write to the daemon's standard output, so a cubin that
// prints has a __device__ buffer of records instead. The device zeroes its header before a launch
// and copies the whole of it back afterwards.
#pragma once

#include "base/buffer.h"

#define OUTPUT_BUFFER_SYMBOL "grd_output_buffer"
#define OUTPUT_BUFFER_SIZE (256 * KIB)
#define OUTPUT_HEADER_SIZE 16

// The most text that one launch gives, on any device. A last line says if more was lost.
#define OUTPUT_MAX_TEXT (256 * KIB)
#define OUTPUT_LOST_LINE "[further output was lost]\n"

// Appends the text of the records in `records`, which has OUTPUT_BUFFER_SIZE bytes that a kernel
// may have damaged.
void output_format(const void *records, struct buffer *text);
