#include "daemon/sched/need.h"

static bool is_first_use(const struct task *task, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (task->node.uses[i].resource == task->node.uses[index].resource) {
            return false;
        }
    }
    return true;
}

struct need need_of(const struct task *task, unsigned device)
{
    struct need need = {0};
    for (size_t i = 0; i < task->node.use_count; i++) {
        if (task->node.uses[i].is_token || !is_first_use(task, i)) {
            continue;
        }
        struct array *array = use_array(&task->node.uses[i]);
        const struct copy *copy = &array->copies[device];
        need.total_bytes += array->footprint;
        need.is_leaving |= copy->departure != NULL;
        if (!copy->block.slab) {
            need.lacking_bytes += array->footprint;
            need.largest =
                need.largest && need.largest->footprint >= array->footprint ? need.largest : array;
        }
    }
    return need;
}
