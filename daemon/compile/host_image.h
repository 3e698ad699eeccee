// Lists the kernels and variables of a host build, from its shared object's symbols.
#pragma once

#include "daemon/compile/image.h"
#include "daemon/compile/recipe.h"

// The image already has its binary.
bool host_image_describe(struct image *image, const struct recipe *recipe, struct error *error);
