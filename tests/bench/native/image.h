// The image pipeline on the bare driver.
#pragma once

// Reports a figure for each way of placing the kernels.
void image_run(const char *side);
