/* Any bytes, as a pod and as a node, are refused or go into a cluster and out again with nothing
 * left behind. A pod's footprint survives being stored. */
#include "model/wire.h"
#include "base/intern.h"
#include "base/json.h"
#include "fuzz.h"
#include "model/private.h"

static void check_stored_form(const json_t *pod)
{
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, NULL);

    if (!footprint)
        return;
    json_t *stored = pr_footprint_to_json(footprint);
    const struct pr_footprint *again = pr_footprint_from_json(stored, NULL);

    REQUIRE(again == footprint);
    free(pr_json_dump(stored));
    json_decref(stored);
    pr_footprint_unref(again);
    pr_footprint_unref(footprint);
}

static void feed(enum pr_kind kind, const uint8_t *data, size_t size)
{
    struct pr_error err;
    json_t *object = pr_wire_decode(kind, data, size, &err);

    if (!object)
        return;
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    int result = pr_cluster_put(cluster, kind, object, &err);

    REQUIRE(pr_cluster_put(cluster, kind, object, &err) == result);
    if (kind == PR_KIND_POD)
        check_stored_form(object);
    pr_cluster_remove(cluster, kind, object);
    REQUIRE(pr_intern_count() == cluster->indexes->resources.count);
    pr_cluster_destroy(cluster);
    json_decref(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    feed(PR_KIND_POD, data, size);
    feed(PR_KIND_NODE, data, size);
    return 0;
}
