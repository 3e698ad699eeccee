#include "daemon/compile/image.h"

#include "base/allocate.h"

#include <assert.h>
#include <stdlib.h>

struct image *image_create(void)
{
    struct image *image = allocate(sizeof(*image));
    image->references = 1;
    return image;
}

struct image *image_retain(struct image *image)
{
    image->references++;
    return image;
}

void image_release(struct image *image)
{
    if (!image) {
        return;
    }
    assert(image->references > 0);
    if (--image->references > 0) {
        return;
    }
    for (size_t index = 0; index < image->kernel_count; index++) {
        free(image->kernels[index].name);
        free(image->kernels[index].symbol);
        free(image->kernels[index].parameters);
    }
    for (size_t index = 0; index < image->variable_count; index++) {
        free(image->variables[index].name);
        free(image->variables[index].symbol);
    }
    free(image->kernels);
    free(image->variables);
    free(image->binary);
    free(image->log);
    free(image);
}
