#include "model/rules.h"

#include "model/footprint.h"

static bool term_matches(const struct pr_node_term *term, const char *node_name,
                         const struct pr_labels *labels)
{
    for (size_t i = 0; i < term->names.count; i++)
        if (!pr_requirement_holds(&term->names.requirements[i], node_name))
            return false;
    return term->names.count + term->labels.count > 0 && pr_selector_matches(&term->labels, labels);
}

bool pr_node_selector_matches(const struct pr_node_selector *selector, const char *node_name,
                              const struct pr_labels *labels)
{
    if (!selector)
        return true;
    for (size_t i = 0; i < selector->count; i++)
        if (term_matches(&selector->terms[i], node_name, labels))
            return true;
    return false;
}

bool pr_tolerates(const struct pr_toleration *tolerations, size_t count,
                  const struct pr_taint *taint)
{
    for (size_t i = 0; i < count; i++) {
        const struct pr_toleration *toleration = &tolerations[i];

        if ((toleration->effect == PR_EFFECT_ANY || toleration->effect == taint->effect) &&
            (!*toleration->key || toleration->key == taint->key) &&
            (toleration->any_value || toleration->value == taint->value))
            return true;
    }
    return false;
}

static bool ports_clash(const struct pr_host_port *a, const struct pr_host_port *b)
{
    return a->port == b->port && a->protocol == b->protocol &&
           (!a->address || !b->address || a->address == b->address);
}

bool pr_host_ports_clash(const struct pr_traits *a, const struct pr_traits *b)
{
    for (size_t i = 0; i < a->port_count; i++)
        for (size_t k = 0; k < b->port_count; k++)
            if (ports_clash(&a->ports[i], &b->ports[k]))
                return true;
    return false;
}

bool pr_pod_term_matches(const struct pr_pod_term *term, const struct pr_footprint *pod,
                         const struct pr_labels *namespace_labels)
{
    return (pr_is_listed(pod->namespace_name, term->namespaces, term->namespace_count) ||
            pr_selector_matches(term->namespace_selector, namespace_labels)) &&
           pr_selector_matches(term->selector, pod->labels);
}

static bool share_a_monitor(const struct pr_mount *a, const struct pr_mount *b)
{
    for (size_t i = 0; i < a->monitor_count; i++)
        if (pr_is_listed(a->monitors[i], b->monitors, b->monitor_count))
            return true;
    return false;
}

bool pr_mounts_clash(const struct pr_mount *a, const struct pr_mount *b)
{
    bool written = !a->read_only || !b->read_only;

    if (a->kind != b->kind || a->name != b->name)
        return false;
    switch (a->kind) {
    case PR_MOUNT_EBS:
        return true;
    case PR_MOUNT_GCE:
    case PR_MOUNT_ISCSI:
        return written;
    case PR_MOUNT_RBD:
        return written && share_a_monitor(a, b);
    default:
        return false;
    }
}
