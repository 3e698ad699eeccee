// What the daemon says when it dies of its own bug, or a driver's or a library's.
#pragma once

// From now on a fatal signal logs its name and its thread's stack, and then has the effect that it
// had before. It comes before the devices, since the CPU device passes on what is not a kernel's.
void last_words_install(void);
