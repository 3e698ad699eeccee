// Text files compiled into a program by grd_embed() in cmake/Embed.cmake.
#pragma once

// An array of these ends with a NULL name.
struct embedded_file {
    const char *name;
    const char *text;
};
