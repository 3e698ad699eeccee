// The baseline of `oversubscribe`: how fast pinned memory crosses the link to the GPU.
#pragma once

// Reports the time that an array of this size takes up, down, and both ways at once.
void link_run(const char *array_mib);
