/* Shows what the model makes of objects, for test_model.py. Each line of input is answered by one:
 *   {"kind": "Pod" or "Node", "json": the object, or "protobuf": its bytes as a list of numbers}
 *   {"objects": [...], "admit": a pod that is yet to be created} */
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "model/internal.h"
#include "model/pod_info.h"
#include "model/wire.h"

static json_t *from_protobuf(enum pr_kind kind, const json_t *numbers, struct pr_error *err)
{
    uint8_t *bytes = pr_alloc(json_array_size(numbers));

    for (size_t i = 0; i < json_array_size(numbers); i++)
        bytes[i] = (uint8_t)json_integer_value(json_array_get(numbers, i));
    json_t *object = pr_wire_decode(kind, bytes, json_array_size(numbers), err);
    free(bytes);
    return object;
}

static json_t *describe_node(const struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];
    struct pr_node_facts facts = pr_node_facts(cluster, id);
    json_t *pods = json_array();

    for (size_t i = 0; i < node->occupant_count; i++)
        pr_json_append(pods, json_pack("{so si}", "footprint",
                                       pr_footprint_to_json(node->occupants[i].footprint), "role",
                                       (int)node->occupants[i].role));
    for (size_t i = 0; i < node->nominee_count; i++)
        pr_json_append(pods, json_pack("{so si}", "footprint",
                                       pr_footprint_to_json(node->nominees[i].footprint),
                                       "priority", (int)node->nominees[i].priority));
    return json_pack("{so si so s[s?s?s?s?s?i]}", "node", pr_node_to_json(cluster, id), "state",
                     (int)node->state, "pods", pods, "facts", facts.resource_version,
                     facts.provider_id, facts.keep_from_autoscaler, facts.keep_from_karpenter,
                     facts.kept_by_provreq, (int)facts.workload_pods);
}

static int decode(struct pr_cluster *cluster, const json_t *question, json_t *answer,
                  struct pr_error *err)
{
    enum pr_kind kind = pr_kind_named("v1", pr_json_text(question, "kind"));
    json_t *object = json_incref(json_object_get(question, "json"));

    if (!object && !(object = from_protobuf(kind, json_object_get(question, "protobuf"), err)))
        return -1;
    pr_json_set(answer, "object", object);
    if (pr_cluster_put(cluster, kind, object, err) != 0)
        return -1;
    pr_json_set(answer, "model",
                cluster->named_count ? describe_node(cluster, cluster->by_name[0]) : json_null());
    if (kind != PR_KIND_POD)
        return 0;
    const struct pr_footprint *footprint = pr_footprint_of_pod(object, err);
    if (!footprint)
        return -1;
    pr_json_set(answer, "footprint", pr_footprint_to_json(footprint));
    pr_footprint_unref(footprint);
    return 0;
}

static int admit(struct pr_cluster *cluster, const json_t *question, json_t *answer,
                 struct pr_error *err)
{
    const json_t *pod = json_object_get(question, "admit"),
                 *objects = json_object_get(question, "objects");
    struct pr_pod_info *pod_info;

    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        enum pr_kind kind =
            pr_kind_named(pr_json_text(object, "apiVersion"), pr_json_text(object, "kind"));

        if (pr_cluster_put(cluster, kind, object, err) != 0)
            return -1;
    }
    if (pr_pod_info_of_spec(cluster, pr_json_text(pod, "metadata.namespace"), pod, &pod_info,
                            err) != PR_POD_INFO_OK)
        return -1;
    pr_json_set(answer, "footprint", pr_footprint_to_json(pod_info->footprint));
    pr_json_set(answer, "priority", json_integer(pod_info->priority));
    pr_pod_info_destroy(pod_info);
    return 0;
}

int main(void)
{
    json_t *question;

    pr_alloc_init();
    while ((question = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL))) {
        struct pr_cluster *cluster = pr_cluster_create(NULL);
        json_t *answer = json_object();
        struct pr_error err;

        if ((json_object_get(question, "admit") ? admit : decode)(cluster, question, answer,
                                                                  &err) != 0)
            pr_json_set_text(answer, "error", err.text);
        if (json_dumpf(answer, stdout, JSON_COMPACT) != 0 || puts("") == EOF)
            return EXIT_FAILURE;
        json_decref(answer);
        json_decref(question);
        pr_cluster_destroy(cluster);
    }
    return EXIT_SUCCESS;
}
