/* Any bytes give an error with a place, or objects that the model can take. */
#include "files/manifest.h"
#include "../yaml_text.h"
#include "fuzz.h"
#include "model/pod_info.h"

static int take(void *context, enum pr_kind kind, json_t *object, struct pr_error *err)
{
    struct pr_pod_info *pod_info = NULL;

    REQUIRE(pr_json_text(object, "metadata.name") && pr_json_text(object, "metadata.uid"));
    if (kind == PR_KIND_REQUEST || kind == PR_KIND_RESERVATION)
        return 0;
    if (kind == PR_KIND_POD_TEMPLATE &&
        pr_pod_info_of_spec(context, "default", json_object_get(object, "template"), &pod_info,
                            err) == PR_POD_INFO_OK)
        pr_pod_info_destroy(pod_info);
    return pr_cluster_put(context, kind, object, err);
}

static void warn(void *context PR_UNUSED, const char *message)
{
    REQUIRE(*message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    struct pr_manifest_sink sink = { .context = cluster, .object = take, .warn = warn };
    struct pr_manifests *manifests = pr_manifests_create(&sink, "default");
    struct pr_text *text = text_from_bytes("input", data, size);
    struct pr_error err;

    if (pr_manifests_read(manifests, text, &err) != 0)
        REQUIRE(pr_starts_with(err.text, "input:"));
    pr_text_close(text);
    pr_manifests_destroy(manifests);
    pr_cluster_destroy(cluster);
    return 0;
}
