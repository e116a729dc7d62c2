/* How much of the new nodes would stay idle, as in Cluster Autoscaler's least-waste expander. */
#include "supply/expander.h"

#include <stdlib.h>

#include "fit/filters/devices/one_node.h"
#include "model/devices/devices.h"

enum {
    ACCELERATOR_WEIGHT = 3
};

static bool is_asked_for(const struct pr_job *job, const char *resource)
{
    for (size_t set = 0; set < job->set_count; set++)
        if (pr_footprint_request(job->sets[set].pod_info->footprint, resource) > 0)
            return true;
    return false;
}

/* By the name of a resource or a driver. */
static bool is_accelerator(const char *name)
{
    static const char *const accelerators[] = { "gpu", "tpu", "neuron", "gaudi", "/mig-" };

    for (size_t i = 0; i < PR_COUNT(accelerators); i++)
        if (strstr(name, accelerators[i]))
            return true;
    return false;
}

/* An idle accelerator is worse than idle cores and memory together. Other devices that nobody
 * asks for, such as network interfaces, come with any machine. */
static double weight_of(const struct pr_job *job, const char *resource)
{
    if (strcmp(resource, "cpu") == 0 || strcmp(resource, "memory") == 0)
        return 1;
    if (!strchr(resource, '/'))
        return 0;
    return is_accelerator(resource) ? ACCELERATOR_WEIGHT : is_asked_for(job, resource);
}

struct total {
    const char *resource;
    double amount;
};

static void add_total(struct total **totals, size_t *count, struct total added)
{
    size_t at = 0;

    while (at < *count && (*totals)[at].resource != added.resource)
        at++;
    if (at == *count)
        PR_APPEND(*totals, *count) = added;
    else
        (*totals)[at].amount += added.amount;
}

/* Of the accelerators that drivers publish. */
static double device_waste(const struct pr_expander *expander,
                           const struct pr_expansion_option *options, const size_t *bought,
                           size_t count, const int64_t *pods)
{
    const struct pr_cluster *cluster = expander->supply->cluster;
    double devices = 0, used = 0;

    for (size_t i = 0; i < count; i++) {
        const struct pr_node_devices *here =
            pr_node_devices(cluster, bought[i] ? options[i].nodes[0] : PR_NO_NODE);

        for (uint32_t k = 0; k < here->pool_count; k++)
            if (is_accelerator(here->pools[k]->driver))
                devices += (double)bought[i] * (double)here->pools[k]->device_count;
    }
    for (size_t set = 0; devices > 0 && set < expander->job->set_count; set++)
        used += (double)pr_devices_asked(cluster, expander->job->sets[set].pod_info->footprint,
                                         pods[set], NULL);
    return devices > used ? ACCELERATOR_WEIGHT * (1 - used / devices) : 0;
}

double pr_expander_waste(const struct pr_expander *expander,
                         const struct pr_expansion_option *options, const size_t *bought,
                         size_t count, const int64_t *pods)
{
    const struct pr_job *job = expander->job;
    struct total *totals = NULL;
    size_t total_count = 0;
    double waste = device_waste(expander, options, bought, count, pods);

    for (size_t i = 0; i < count; i++) {
        size_t length = 0;
        const struct pr_amount *amounts =
            bought[i] ? pr_node_resources(expander->supply->cluster, options[i].nodes[0], &length)
                      : NULL;

        for (size_t r = 0; r < length; r++)
            if (amounts[r].value > 0 && weight_of(job, amounts[r].resource) > 0 &&
                !pr_node_serves_by_class(expander->supply->cluster, options[i].nodes[0],
                                         amounts[r].resource))
                add_total(&totals, &total_count,
                          (struct total){ amounts[r].resource,
                                          (double)bought[i] * (double)amounts[r].value });
    }
    for (size_t r = 0; r < total_count; r++) {
        double used = 0;

        for (size_t set = 0; set < job->set_count; set++)
            used += (double)pods[set] * (double)pr_footprint_request(
                                            job->sets[set].pod_info->footprint, totals[r].resource);
        waste += weight_of(job, totals[r].resource) * (1 - PR_MIN(used / totals[r].amount, 1));
    }
    free(totals);
    return waste;
}
