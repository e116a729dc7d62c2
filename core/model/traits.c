/* A footprint's host ports, anti-affinity, volumes and device claims. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "model/devices/private.h"
#include "model/mounts.h"
#include "model/requests.h"

static const char *const protocols[] = { "TCP", "UDP", "SCTP", NULL };
static const struct pr_traits no_traits;
static struct pr_shared_table shared_traits = { .clear = pr_clear_last_pool };

struct owned_traits {
    struct pr_traits traits;
    struct pr_pool pool;
};

struct ports {
    struct pr_host_port *items;
    size_t count;
};

static void read_ports(struct ports *found, const struct pr_field *parent, bool host_network)
{
    struct pr_field ports = pr_field_list(parent, "ports");

    PR_EACH_ITEM (item, &ports) {
        struct pr_host_port port = { .port = pr_read_int32(&item, "hostPort", 0) };

        if (!port.port && host_network)
            port.port = pr_read_int32(&item, "containerPort", 0);
        if (port.port < 0 || port.port > UINT16_MAX)
            pr_field_fail(&item, "%d is not a port", (int)port.port);
        if (port.port <= 0 || port.port > UINT16_MAX)
            continue;
        port.protocol = (enum pr_protocol)pr_read_choice(&item, "protocol", protocols, PR_TCP);
        if (!pr_read_is(&item, "hostIP", "0.0.0.0"))
            port.address = pr_read_name(&item, "hostIP");
        PR_APPEND(found->items, found->count) = port;
    }
}

static void read_container_ports(struct ports *found, const struct pr_field *spec)
{
    struct pr_field containers = pr_field_list(spec, "containers");
    struct pr_field inits = pr_field_list(spec, "initContainers");
    bool host_network = pr_read_bool(spec, "hostNetwork");

    PR_EACH_ITEM (init, &inits)
        if (pr_is_sidecar(&init))
            read_ports(found, &init, host_network);
    PR_EACH_ITEM (container, &containers)
        read_ports(found, &container, host_network);
}

/* A key is a run of numbers and interned pointers, with a count before each list. */
static void put(struct pr_buffer *key, uintptr_t word)
{
    pr_buffer_add(key, &word, sizeof word);
}

static void put_strings(struct pr_buffer *key, const char *const *strings, size_t count)
{
    put(key, count);
    pr_buffer_add(key, strings, count * sizeof *strings);
}

static void put_selector(struct pr_buffer *key, const struct pr_selector *selector)
{
    put(key, selector ? selector->count : UINTPTR_MAX);
    for (size_t i = 0; selector && i < selector->count; i++) {
        const struct pr_requirement *requirement = &selector->requirements[i];

        put(key, (uintptr_t)requirement->key);
        put(key, requirement->op);
        put_strings(key, requirement->values, requirement->value_count);
    }
}

/* Ports and claims have no padding, and no pointer to what is not shared. */
static void put_traits(struct pr_buffer *key, const struct pr_traits *traits)
{
    put(key, traits->port_count);
    pr_buffer_add(key, traits->ports, traits->port_count * sizeof *traits->ports);
    put(key, traits->anti_affinity_count);
    for (size_t i = 0; i < traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &traits->anti_affinity[i];

        put(key, (uintptr_t)term->topology_key);
        put_selector(key, term->selector);
        put_strings(key, term->namespaces, term->namespace_count);
        put_selector(key, term->namespace_selector);
    }
    put(key, traits->claim_count);
    pr_buffer_add(key, traits->claims, traits->claim_count * sizeof *traits->claims);
    for (size_t i = 0; i < traits->mount_count; i++) {
        const struct pr_mount *mount = &traits->mounts[i];

        put(key, (uintptr_t)mount->kind << 1 | mount->read_only);
        put(key, (uintptr_t)mount->name);
        put_strings(key, mount->monitors, mount->monitor_count);
    }
}

/* Takes over the pool. */
static const struct pr_traits *share(struct owned_traits *owned)
{
    struct pr_buffer key = { 0 };
    bool fresh;

    put_traits(&key, &owned->traits);
    struct owned_traits *shared =
        pr_shared_take(&shared_traits, key.data, key.length, sizeof *shared, &fresh);
    if (fresh)
        *shared = *owned;
    else
        pr_pool_free(&owned->pool);
    pr_buffer_free(&key);
    return &shared->traits;
}

const struct pr_traits *pr_read_traits(const struct pr_field *parent, const struct pr_owner *owner,
                                       bool is_stored)
{
    const char *terms = is_stored ? "antiAffinity" : "affinity.podAntiAffinity." PR_REQUIRED;
    struct pr_pool *readers_pool = parent->reader->pool;
    struct owned_traits owned = { 0 };
    struct pr_traits *traits = &owned.traits;
    struct ports ports = { 0 };

    parent->reader->pool = &owned.pool;
    if (is_stored) {
        read_ports(&ports, parent, false);
        traits->claims = pr_read_pod_claims(parent, &traits->claim_count);
    } else {
        read_container_ports(&ports, parent);
    }
    traits->anti_affinity = pr_read_pod_terms(parent, terms, owner, &traits->anti_affinity_count);
    traits->mounts = pr_read_mounts(parent, owner, &traits->mount_count);
    parent->reader->pool = readers_pool;
    traits->port_count = ports.count;
    if (ports.count) {
        qsort(ports.items, ports.count, sizeof *ports.items, pr_compare_host_ports);
        traits->ports = memcpy(pr_pool_array(&owned.pool, ports.count, sizeof *ports.items),
                               ports.items, ports.count * sizeof *ports.items);
    }
    free(ports.items);
    if (traits->port_count || traits->anti_affinity_count || traits->mount_count ||
        traits->claim_count)
        return share(&owned);
    pr_pool_free(&owned.pool);
    return &no_traits;
}

void pr_traits_unref(const struct pr_traits *traits)
{
    if (traits != &no_traits)
        pr_shared_drop(traits);
}

static json_t *port_to_json(const struct pr_host_port *port)
{
    return json_pack("{si ss* ss*}", "hostPort", (int)port->port, "protocol",
                     port->protocol == PR_TCP ? NULL : protocols[port->protocol], "hostIP",
                     port->address);
}

void pr_traits_to_json(const struct pr_traits *traits, json_t *stored)
{
    for (size_t i = 0; i < traits->port_count; i++)
        pr_append_to(stored, "ports", port_to_json(&traits->ports[i]));
    for (size_t i = 0; i < traits->anti_affinity_count; i++)
        pr_append_to(stored, "antiAffinity", pr_pod_term_to_json(&traits->anti_affinity[i]));
    for (size_t i = 0; i < traits->mount_count; i++)
        pr_append_to(stored, "volumes", pr_mount_to_json(&traits->mounts[i]));
    for (size_t i = 0; i < traits->claim_count; i++)
        pr_append_to(stored, "resourceClaims", pr_pod_claim_to_json(&traits->claims[i]));
}
