#include "model/outline.h"

#include <stdlib.h>

#include "base/alloc.h"

/* So that a sum over all nodes cannot overflow. */
#define MOST_COUNTED 0x1p31f

void pr_outline_resize(struct pr_outline *outline, size_t node_count)
{
    size_t old = outline->length, length = node_count + PR_OUTLINE_LANES;

    outline->free = pr_lengthen_array(outline->free, old, length, sizeof *outline->free);
    outline->allocatable =
        pr_lengthen_array(outline->allocatable, old, length, sizeof *outline->allocatable);
    outline->models = pr_lengthen_array(outline->models, old, length, sizeof *outline->models);
    outline->length = length;
    if (!outline->free_by_model)
        outline->free_by_model = pr_alloc_array(PR_MACHINE_MODELS, sizeof(int64_t));
}

void pr_outline_free(struct pr_outline *outline)
{
    free(outline->free);
    free(outline->allocatable);
    free(outline->models);
    free(outline->free_by_model);
    *outline = (struct pr_outline){ 0 };
}

uint8_t pr_machine_model(int64_t devices, int64_t cpu, int64_t memory)
{
    uint64_t size = (uint64_t)devices << 48 ^ (uint64_t)cpu << 20 ^ (uint64_t)memory >> 33;

    return (uint8_t)(size * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

static void count(struct pr_outline *outline, size_t node, int sign)
{
    outline->free_by_model[outline->models[node]] +=
        sign * (int64_t)PR_MIN(outline->free[node], MOST_COUNTED);
}

void pr_outline_set_machine(struct pr_outline *outline, size_t node, int64_t allocatable,
                            uint8_t model)
{
    count(outline, node, -1);
    outline->allocatable[node] = (float)allocatable;
    outline->models[node] = model;
    count(outline, node, 1);
}

void pr_outline_set_free(struct pr_outline *outline, size_t node, int64_t amount)
{
    count(outline, node, -1);
    outline->free[node] = (float)amount;
    count(outline, node, 1);
}
