#include "supply/group.h"

#include <stdlib.h>

struct pr_group pr_group_copy(const struct pr_group *group)
{
    struct pr_group copy = *group;

    copy.id = pr_copy_text(group->id);
    copy.version = pr_strdup(group->version);
    copy.note = pr_copy_text(group->note);
    copy.template = json_incref(group->template);
    copy.machines = NULL;
    for (copy.machine_count = 0; copy.machine_count < group->machine_count;) {
        struct pr_machine machine = group->machines[copy.machine_count];

        machine.id = pr_copy_text(machine.id);
        machine.node_name = pr_copy_text(machine.node_name);
        machine.provider_id = pr_copy_text(machine.provider_id);
        PR_APPEND(copy.machines, copy.machine_count) = machine;
    }
    return copy;
}

void pr_machine_free(const struct pr_machine *machine)
{
    free(machine->id);
    free(machine->node_name);
    free(machine->provider_id);
}

void pr_group_clear(struct pr_group *group)
{
    for (size_t i = 0; i < group->machine_count; i++)
        pr_machine_free(&group->machines[i]);
    free(group->machines);
    free(group->id);
    free(group->version);
    free(group->note);
    json_decref(group->template);
    *group = (struct pr_group){ 0 };
}

void pr_groups_free(struct pr_group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pr_group_clear(&groups[i]);
    free(groups);
}
