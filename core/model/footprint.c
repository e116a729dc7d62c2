#include "model/footprint.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "base/slab.h"
#include "model/label_set.h"
#include "model/private.h"
#include "model/requests.h"

struct block {
    struct pr_footprint footprint;
    struct pr_labels own[];
};

/* A footprint that is looked for. Its labels are still a draft. */
struct wanted {
    struct pr_footprint footprint;
    struct pr_label_draft labels;
};

static uint64_t hash_parts(const struct pr_footprint *footprint)
{
    uint64_t hash = pr_hash_mix(0, (uintptr_t)footprint->namespace_name);

    return pr_hash_mix(pr_hash_mix(hash, (uintptr_t)footprint->requests),
                       (uintptr_t)footprint->traits);
}

/* Label hashes are summed, so that their order does not matter. */
static uint64_t hash_label(const struct pr_labels *label)
{
    return pr_hash_mix(pr_hash_mix(0, (uintptr_t)label->key), (uintptr_t)label->value);
}

static uint32_t hash_of(const void *item)
{
    const struct pr_footprint *footprint = item;
    uint64_t hash = hash_parts(footprint);

    for (const struct pr_labels *label = footprint->labels; label; label = label->next)
        hash += hash_label(label);
    return (uint32_t)hash;
}

static struct pr_table footprints = { .hash = hash_of };
static uint32_t *free_ids;
static size_t free_id_count;

static bool is_wanted(const void *item, const void *key)
{
    const struct pr_footprint *footprint = item;
    const struct wanted *wanted = key;

    return footprint->namespace_name == wanted->footprint.namespace_name &&
           footprint->requests == wanted->footprint.requests &&
           footprint->traits == wanted->footprint.traits &&
           pr_label_draft_equals(&wanted->labels, footprint->labels);
}

static void clear_requests(void *block, size_t size)
{
    const struct pr_amount *amounts = block;

    for (size_t i = 0; i < size / sizeof *amounts; i++)
        pr_unintern(amounts[i].resource);
}

static void share_requests(const struct pr_sums *sums, struct pr_footprint *footprint)
{
    static struct pr_shared_table shared_requests = { .clear = clear_requests };
    struct pr_amount amounts[PR_MAX_RESOURCES + 1];
    size_t count = 1;
    bool fresh;

    /* The bytes are a key, so padding must be zero. */
    memset(amounts, 0, (sums->count + 1) * sizeof *amounts);
    amounts[0].resource = pr_intern("pods");
    amounts[0].value = 1;
    for (size_t i = 0; i < sums->count; i++) {
        const struct pr_sum *sum = &sums->items[i];
        size_t at = count;

        if (!sum->value || !pr_is_pod_resource(sum->resource))
            continue;
        for (count++; at && strcmp(amounts[at - 1].resource, sum->resource) > 0; at--)
            amounts[at] = amounts[at - 1];
        amounts[at].resource = pr_intern(sum->resource);
        amounts[at].value = pr_quantity_amount(sum->resource, sum->value);
    }
    size_t size = count * sizeof *amounts;
    struct pr_amount *shared = pr_shared_take(&shared_requests, amounts, size, size, &fresh);
    if (fresh)
        memcpy(shared, amounts, size);
    else
        clear_requests(amounts, size);
    footprint->requests = shared;
    footprint->request_count = count;
}

static void release_parts(const struct pr_footprint *footprint)
{
    pr_unintern(footprint->namespace_name);
    pr_shared_drop(footprint->requests);
    pr_traits_unref(footprint->traits);
}

static struct pr_footprint *create(struct wanted *wanted)
{
    struct block *block =
        pr_slab_alloc(sizeof *block + wanted->labels.rare_count * sizeof *block->own);

    block->footprint = wanted->footprint;
    block->footprint.labels = pr_labels_store(&wanted->labels, block->own);
    block->footprint.id = free_id_count ? free_ids[--free_id_count] : (uint32_t)footprints.count;
    pr_table_add(&footprints, block);
    return &block->footprint;
}

/* Takes over the reference to the traits. */
static const struct pr_footprint *share(const struct pr_owner *owner, const struct pr_sums *sums,
                                        const struct pr_traits *traits)
{
    struct wanted wanted;

    wanted.footprint = (struct pr_footprint){ .namespace_name = pr_intern(owner->namespace_name),
                                              .traits = traits };
    share_requests(sums, &wanted.footprint);
    pr_label_draft_read(&wanted.labels, owner->labels, NULL, NULL);

    uint64_t hash = hash_parts(&wanted.footprint);
    for (size_t i = 0; i < wanted.labels.count; i++)
        hash += hash_label(&wanted.labels.cells[i]);
    struct pr_footprint *footprint = pr_table_find(&footprints, (uint32_t)hash, is_wanted, &wanted);
    if (footprint)
        release_parts(&wanted.footprint);
    else
        footprint = create(&wanted);
    pr_label_draft_free(&wanted.labels);
    return pr_footprint_ref(footprint);
}

const struct pr_footprint *pr_read_footprint(const struct pr_field *spec,
                                             const struct pr_field *status,
                                             const struct pr_owner *owner)
{
    struct pr_sums sums;

    pr_sum_with_overhead(spec, status, &sums);
    return share(owner, &sums, pr_read_traits(spec, owner, false));
}

const struct pr_footprint *pr_read_pod_footprint(const struct pr_field *metadata,
                                                 const struct pr_field *spec,
                                                 const struct pr_field *status)
{
    struct pr_field labels = pr_field_map(metadata, "labels");
    struct pr_owner owner = { pr_read_namespace(metadata), pr_read_text(metadata, "name"),
                              &labels };

    return pr_read_footprint(spec, status, &owner);
}

static const struct pr_footprint *unless_failed(const struct pr_reader *reader,
                                                const struct pr_footprint *footprint)
{
    if (!reader->failed)
        return footprint;
    pr_footprint_unref(footprint);
    return NULL;
}

const struct pr_footprint *pr_footprint_of_pod(const json_t *pod, struct pr_error *err)
{
    struct pr_reader reader = { .err = err };
    struct pr_field root = pr_field_root(&reader, pod, "");
    struct pr_field metadata = pr_field_map(&root, "metadata");
    struct pr_field spec = pr_field_map(&root, "spec");
    struct pr_field status = pr_field_map(&root, "status");

    if (!spec.value)
        pr_field_fail(&spec, "is missing");
    return unless_failed(&reader, pr_read_pod_footprint(&metadata, &spec, &status));
}

const struct pr_footprint *pr_footprint_from_json(const json_t *stored, struct pr_error *err)
{
    struct pr_reader reader = { .err = err };
    struct pr_field root = pr_field_root(&reader, stored, "");
    struct pr_field labels = pr_field_map(&root, "labels");
    struct pr_field requests = pr_field_map(&root, "requests");
    struct pr_owner owner = { .namespace_name = pr_read_namespace(&root), .labels = &labels };
    struct pr_sums sums;

    if (!root.value)
        pr_field_fail(&root, "is missing");
    pr_sum_map(&requests, &sums);
    return unless_failed(&reader, share(&owner, &sums, pr_read_traits(&root, &owner, true)));
}

const struct pr_footprint *pr_footprint_ref(const struct pr_footprint *footprint)
{
    if (footprint)
        ((struct pr_footprint *)footprint)->references++;
    return footprint;
}

void pr_footprint_unref(const struct pr_footprint *footprint)
{
    struct block *block = (struct block *)footprint;

    if (!block || --block->footprint.references)
        return;
    pr_table_remove(&footprints, block);
    PR_APPEND(free_ids, free_id_count) = footprint->id;
    if (!footprints.count) {
        free(free_ids);
        free_ids = NULL;
        free_id_count = 0;
    }
    size_t own_count = pr_labels_release(footprint->labels, block->own);
    release_parts(footprint);
    pr_slab_free(block, sizeof *block + own_count * sizeof *block->own);
}

json_t *pr_footprint_to_json(const struct pr_footprint *footprint)
{
    json_t *stored = json_object(), *requests = json_object();

    pr_json_set_text(stored, "namespace", footprint->namespace_name);
    if (footprint->labels)
        pr_json_set(stored, "labels", pr_labels_to_json(footprint->labels));
    for (size_t i = 0; i < footprint->request_count; i++) {
        const struct pr_amount *amount = &footprint->requests[i];

        if (strcmp(amount->resource, "pods") != 0)
            pr_json_set_text(requests, amount->resource,
                             pr_amount_text(amount->resource, amount->value).text);
    }
    pr_json_set(stored, "requests", requests);
    pr_traits_to_json(footprint->traits, stored);
    return stored;
}

int64_t pr_footprint_request(const struct pr_footprint *footprint, const char *resource)
{
    for (size_t i = 0; i < footprint->request_count; i++)
        if (strcmp(footprint->requests[i].resource, resource) == 0)
            return footprint->requests[i].value;
    return 0;
}

size_t pr_footprint_labels_missing(const struct pr_footprint *whole,
                                   const struct pr_footprint *part)
{
    size_t missing = 0;

    for (const struct pr_labels *label = part->labels; label; label = label->next)
        missing += pr_labels_get(whole->labels, label->key) != label->value;
    return missing;
}
