/* provreq cleanup */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "config/config.h"
#include "holds/scale_down.h"
#include "kube/blocking.h"
#include "kube/election.h"
#include "model/placeholder.h"
#include "os/clock.h"

#define LEASE_GROUP "coordination.k8s.io"

struct cleanup {
    struct pr_client *client;
    const char *namespace_name;
    struct pr_cluster *nodes;
    json_t *lease_versions; /* by uid, as first seen */
    pr_millis began;
    bool lease_in_doubt;
    char *live_elsewhere; /* the namespace of an instance that still runs, or NULL */
    size_t placeholders, annotated_nodes;
};

/* As in an election, a Lease has run out once it has not changed for its own duration. */
static int look_at_lease(void *context, json_t *lease, struct pr_error *err)
{
    struct cleanup *cleanup = context;
    const char *uid = pr_json_text_or(lease, "metadata.uid", "");
    const char *version = pr_json_text_or(lease, "metadata.resourceVersion", "");
    const char *home = pr_json_text_or(lease, "metadata.namespace", "");
    const char *first = json_string_value(json_object_get(cleanup->lease_versions, uid));
    int64_t seconds = pr_json_integer_or(lease, "spec.leaseDurationSeconds", 0);

    if (!*pr_json_text_or(lease, "spec.holderIdentity", ""))
        return 0;
    if (!first)
        pr_json_set_text(cleanup->lease_versions, uid, version);
    if (!first || strcmp(first, version) == 0)
        cleanup->lease_in_doubt |= (pr_clock_steady() - cleanup->began) / PR_SECOND < seconds;
    else if (strcmp(home, cleanup->namespace_name) == 0)
        return pr_fail(err, "%s still renews the Lease %s/%s; stop it first",
                       pr_json_text_or(lease, "spec.holderIdentity", ""), home,
                       pr_json_text_or(lease, "metadata.name", ""));
    else if (!cleanup->live_elsewhere)
        cleanup->live_elsewhere = pr_strdup(home);
    return 0;
}

static int await_leases(struct cleanup *cleanup, struct pr_error *err)
{
    struct event_base *base = pr_client_base(cleanup->client);
    struct pr_listing leases = {
        LEASE_GROUP,       "v1", "leases", .label_selector = PR_LEASE_LABEL, .visit = look_at_lease,
        .context = cleanup
    };

    cleanup->began = pr_clock_steady();
    for (;;) {
        cleanup->lease_in_doubt = false;
        if (pr_client_list(cleanup->client, &leases, err) != 0)
            return -1;
        if (!cleanup->lease_in_doubt)
            return 0;
        if (event_base_loopexit(base, &(struct timeval){ .tv_sec = 1 }) != 0 ||
            event_base_dispatch(base) < 0)
            return pr_fail(err, "the event loop failed");
    }
}

static int delete_placeholder(void *context, json_t *pod, struct pr_error *err)
{
    struct cleanup *cleanup = context;
    const char *name = pr_json_text(pod, "metadata.name");

    if (!pr_is_placeholder(pod))
        return 0;
    cleanup->placeholders++;
    return pr_client_delete(cleanup->client,
                            pr_api_path("", "v1", cleanup->namespace_name, "pods", name), err);
}

static int delete_back_off(void *context, json_t *lease PR_UNUSED, struct pr_error *err)
{
    const struct cleanup *cleanup = context;

    return pr_client_delete(
        cleanup->client,
        pr_api_path(LEASE_GROUP, "v1", cleanup->namespace_name, "leases", PR_BACK_OFF_LEASE), err);
}

static int release_node(void *context, json_t *node, struct pr_error *err)
{
    struct cleanup *cleanup = context;
    const char *name = pr_json_text_or(node, "metadata.name", "");

    /* Even a node that cannot be read whole has its annotations. */
    (void)pr_cluster_put(cleanup->nodes, PR_KIND_NODE, node, NULL);
    if (!pr_json_annotation(node, PR_KEPT_BY_PROVREQ))
        return 0;
    struct pr_node_facts facts =
        pr_node_facts(cleanup->nodes, pr_cluster_find_node(cleanup->nodes, name));

    cleanup->annotated_nodes++;
    return pr_client_patch(cleanup->client, pr_api_path("", "v1", NULL, "nodes", name),
                           pr_scale_down_release_patch(&facts), err);
}

/* Node annotations and delete marks do not tell whose they are, so another instance gets them. */
static int clean_up(struct cleanup *cleanup, const struct pr_config *config, struct pr_error *err)
{
    struct pr_listing pods = { "",
                               "v1",
                               "pods",
                               cleanup->namespace_name,
                               .label_selector = PR_PLACEHOLDER_LABEL,
                               .visit = delete_placeholder,
                               .context = cleanup };
    /* It is looked for first, so that a cluster with none needs no right to delete it. */
    struct pr_listing back_off = { LEASE_GROUP,
                                   "v1",
                                   "leases",
                                   cleanup->namespace_name,
                                   .field_selector = "metadata.name=" PR_BACK_OFF_LEASE,
                                   .visit = delete_back_off,
                                   .context = cleanup };
    struct pr_listing nodes = { "", "v1", "nodes", .visit = release_node, .context = cleanup };
    size_t marks = 0;

    if (await_leases(cleanup, err) != 0 || pr_client_list(cleanup->client, &pods, err) != 0 ||
        pr_client_list(cleanup->client, &back_off, err) != 0)
        return -1;
    if (cleanup->live_elsewhere)
        (void)pr_complain(PR_EXIT_OK,
                          "provreq still runs in the namespace %s, so node annotations and delete "
                          "marks are left to it",
                          cleanup->live_elsewhere);
    else if (pr_client_list(cleanup->client, &nodes, err) != 0 ||
             pr_provider_clean_up(&config->node_groups, cleanup->client, cleanup->nodes, &marks,
                                  err) != 0)
        return -1;
    /* main() checks the stream */
    (void)printf("Placeholders deleted: %zu\nNodes released: %zu\nDelete marks removed: %zu\n",
                 cleanup->placeholders, cleanup->annotated_nodes, marks);
    return 0;
}

static int run(const struct pr_arguments *arguments)
{
    struct pr_error err;
    struct pr_config *config = pr_config_for(arguments, &err);
    struct cleanup cleanup = { .client = config ? pr_client_for(arguments, &err) : NULL,
                               .nodes = pr_cluster_create(NULL),
                               .lease_versions = json_object() };
    int status = PR_EXIT_BAD_INPUT;

    cleanup.namespace_name = pr_namespace_for(arguments, cleanup.client);
    if (cleanup.client)
        status = clean_up(&cleanup, config, &err) == 0 ? PR_EXIT_OK : PR_EXIT_FAILED;
    if (status != PR_EXIT_OK)
        (void)pr_complain(status, "%s", err.text);
    free(cleanup.live_elsewhere);
    json_decref(cleanup.lease_versions);
    pr_cluster_destroy(cleanup.nodes);
    pr_client_close(cleanup.client);
    pr_config_destroy(config);
    return status;
}

const struct pr_command pr_cleanup_command = {
    .name = "cleanup",
    .summary = "remove what a stopped controller has left in the cluster",
    .description =
        "Deletes placeholder pods and their back-off Lease, and takes provreq's\n"
        "annotations off nodes and its delete marks off Machines. Requests stay. It first\n"
        "waits for the Leases to run out, and changes nothing while a controller in the\n"
        "namespace renews one.\n"
        "Exit status: 0 if all is gone, 1 if not, 2 on bad input.\n",
    .examples = "provreq cleanup -n provreq-system -c provreq.conf\n",
    .options =
        (const struct pr_option[]){
            { "namespace", 'n', "NAME", "where the controller ran; by default, the context's" },
            PR_OPTION_CONFIG,
            PR_OPTION_KUBECONFIG,
            PR_OPTION_CONTEXT,
            { 0 } },
    .run = run,
};
