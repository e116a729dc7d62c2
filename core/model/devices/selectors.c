/* Device selectors, compiled on first use, with their verdicts cached in bitmaps of device ids. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "model/devices/private.h"

enum {
    /* Of one selector over all new devices. Kubernetes limits only each evaluation, and 40,000 at
     * that limit would hold up the loop for minutes. */
    MAX_TOTAL_COST = 20000000,
    QUOTED_LENGTH = 200 /* of an expression in a message */
};

struct pr_device_selector {
    char *expression;
    struct pr_cel_program *program; /* NULL until it is compiled, or if it does not compile */
    char *fault;
    enum pr_cel_compilation outcome;
    int64_t cost; /* of the passes since the last one that left no device out */
    struct pr_bitmap known, matches, fails;
    struct pr_device_selector *prev, *next; /* once compiled */
};

/* One evaluation, which stands for all devices that the selector cannot tell from this one. */
struct evaluation {
    const struct pr_device *device;
    uint64_t attributes; /* a bit for each that the selector may read */
    uint32_t hash;
    enum pr_cel_match match;
};

static struct pr_device_selector *compiled;
static const struct pr_device **devices_by_id;
static uint32_t *free_ids;
static size_t id_limit, free_id_count;

void pr_device_register(struct pr_device *device)
{
    if (free_id_count) {
        device->id = free_ids[--free_id_count];
        devices_by_id[device->id] = device;
    } else {
        device->id = (uint32_t)id_limit;
        PR_APPEND(devices_by_id, id_limit) = device;
    }
}

void pr_device_unregister(const struct pr_device *device)
{
    for (struct pr_device_selector *selector = compiled; selector; selector = selector->next) {
        pr_bitmap_clear(&selector->known, device->id);
        pr_bitmap_clear(&selector->matches, device->id);
        pr_bitmap_clear(&selector->fails, device->id);
    }
    PR_APPEND(free_ids, free_id_count) = device->id;
    if (free_id_count < id_limit)
        return;
    free(free_ids);
    free((void *)devices_by_id);
    free_ids = NULL;
    devices_by_id = NULL;
    id_limit = free_id_count = 0;
}

static void clear_selector(void *block, PR_UNUSED size_t size)
{
    struct pr_device_selector *selector = block;

    if (selector->prev)
        DL_DELETE(compiled, selector);
    pr_cel_destroy(selector->program);
    pr_bitmap_free(&selector->known);
    pr_bitmap_free(&selector->matches);
    pr_bitmap_free(&selector->fails);
    free(selector->expression);
    free(selector->fault);
}

struct pr_device_selectors pr_read_device_selectors(const struct pr_field *parent)
{
    static struct pr_shared_table shared_selectors = { .clear = clear_selector };
    struct pr_field list = pr_field_list(parent, "selectors");
    size_t count = json_array_size(list.value);

    if (!count)
        return (struct pr_device_selectors){ 0 };
    struct pr_device_selector **items =
        pr_pool_array(parent->reader->pool, count, sizeof(struct pr_device_selector *));

    PR_EACH_ITEM (item, &list) {
        const char *expression = pr_read_needed_string(&item, "cel.expression");
        bool fresh;

        items[item.index] = pr_shared_take(&shared_selectors, expression, strlen(expression),
                                           sizeof **items, &fresh);
        pr_shared_drop_with(parent->reader->pool, items[item.index]);
        if (fresh)
            items[item.index]->expression = pr_strdup(expression);
    }
    return (struct pr_device_selectors){ items, count };
}

static int fail_in(const struct pr_device_selector *selector, struct pr_error *err)
{
    const char *text = selector->expression;
    size_t length = pr_utf8_prefix(text, QUOTED_LENGTH);

    return pr_fail_at(err, "selector `%.*s%s`", (int)length, text, text[length] ? "..." : "");
}

static void compile(struct pr_device_selector *selector)
{
    struct pr_error err;

    if (selector->prev)
        return;
    DL_APPEND(compiled, selector);
    selector->outcome = pr_cel_compile(selector->expression, &selector->program, &err);
    if (selector->outcome != PR_CEL_COMPILED)
        selector->fault = pr_strdup(err.text);
}

enum pr_cel_compilation pr_device_selectors_compile(struct pr_device_selectors selectors,
                                                    struct pr_error *err)
{
    for (size_t i = 0; i < selectors.count; i++) {
        struct pr_device_selector *selector = selectors.items[i];

        compile(selector);
        if (selector->fault) {
            pr_fail(err, "%s", selector->fault);
            (void)fail_in(selector, err);
            return selector->outcome;
        }
    }
    return PR_CEL_COMPILED;
}

static uint64_t readable_attributes(const struct pr_device_selector *selector,
                                    const struct pr_device_type *type)
{
    uint64_t attributes = 0;

    for (size_t i = 0; selector->program && i < type->attribute_count; i++)
        if (pr_cel_may_read(selector->program, strchr(type->attributes[i], '/') + 1))
            attributes |= UINT64_C(1) << i;
    return attributes;
}

static enum pr_cel_match evaluate(const struct pr_device_selector *selector,
                                  const struct pr_device *device, const json_t *object,
                                  int64_t *cost, struct pr_error *err)
{
    if (selector->fault) {
        pr_fail(err, "%s", selector->fault);
        return PR_CEL_FAILED;
    }
    return pr_cel_match(selector->program, device->slice->driver, object, cost, err);
}

int pr_device_passes(struct pr_device_selectors selectors, const struct pr_device *device,
                     struct pr_error *err)
{
    for (size_t i = 0; i < selectors.count; i++) {
        compile(selectors.items[i]);
        json_t *object = pr_device_to_json(device, UINT64_MAX);
        enum pr_cel_match match = evaluate(selectors.items[i], device, object, NULL, err);

        json_decref(object);
        if (match != PR_CEL_MATCH)
            return match == PR_CEL_FAILED ? fail_in(selectors.items[i], err) : 0;
    }
    return 1;
}

static uint32_t hash_of(const void *evaluation)
{
    return ((const struct evaluation *)evaluation)->hash;
}

static bool is_alike(const void *item, const void *key)
{
    const struct evaluation *a = item, *b = key;

    if (a->device->type != b->device->type)
        return false;
    for (uint64_t rest = a->attributes; rest; rest &= rest - 1)
        if (a->device->values[__builtin_ctzll(rest)] != b->device->values[__builtin_ctzll(rest)])
            return false;
    return true;
}

/* One selector's pass over the devices that are new to it. */
struct pass {
    struct pr_device_selector *selector;
    const struct pr_selector_limit *limit;
    bool stopped;
    struct pr_table done;
    json_t *object;                    /* of the latest evaluation */
    const struct pr_device_type *type; /* of that object */
};

static enum pr_cel_match evaluate_in_pass(struct pass *pass, const struct evaluation *wanted)
{
    struct pr_device_selector *selector = pass->selector;
    int64_t cost = 0;
    struct pr_error err;

    if (!selector->fault && selector->cost > MAX_TOTAL_COST) {
        selector->fault =
            pr_format("it costs more than %d over the cluster's devices", MAX_TOTAL_COST);
        selector->outcome = PR_CEL_UNSUPPORTED;
    }
    if (pass->type == wanted->device->type) {
        pr_device_update_json(wanted->device, wanted->attributes, pass->object);
    } else {
        json_decref(pass->object);
        pass->object = pr_device_to_json(wanted->device, wanted->attributes);
        pass->type = wanted->device->type;
    }
    enum pr_cel_match match = evaluate(selector, wanted->device, pass->object, &cost, &err);

    selector->cost += cost;
    pass->stopped = pass->limit && pass->limit->is_reached(pass->limit->context, cost);
    return match;
}

/* A pass that has stopped still serves the devices that are like one evaluated; else NULL. */
static const struct evaluation *evaluate_once(struct pass *pass, struct evaluation wanted)
{
    uint64_t hash = pr_hash_mix(0, (uintptr_t)wanted.device->type);

    for (uint64_t rest = wanted.attributes; rest; rest &= rest - 1)
        hash = pr_hash_mix(hash, (uintptr_t)wanted.device->values[__builtin_ctzll(rest)]);
    wanted.hash = (uint32_t)hash;
    struct evaluation *found = pr_table_find(&pass->done, wanted.hash, is_alike, &wanted);

    if (found || pass->stopped)
        return found;
    wanted.match = evaluate_in_pass(pass, &wanted);
    found = pr_copy_array(&wanted, 1, sizeof wanted);
    pr_table_add(&pass->done, found);
    return found;
}

/* Returns whether it left no device out. */
static bool learn(struct pr_device_selector *selector, const struct pr_bitmap *unknown,
                  const struct pr_selector_limit *limit)
{
    struct pass pass = { selector, limit, .done = { .hash = hash_of } };
    struct evaluation wanted = { 0 };
    bool complete = true;

    compile(selector);
    if (pr_bitmap_is_empty(unknown))
        return true;
    if (limit && limit->is_reached(limit->context, 0))
        return false;
    PR_BITMAP_EACH (id, unknown) {
        if (!wanted.device || wanted.device->type != devices_by_id[id]->type)
            wanted.attributes = readable_attributes(selector, devices_by_id[id]->type);
        wanted.device = devices_by_id[id];
        const struct evaluation *done = evaluate_once(&pass, wanted);

        complete &= done != NULL;
        if (!done)
            continue;
        if (done->match != PR_CEL_NO_MATCH)
            pr_bitmap_set(done->match == PR_CEL_MATCH ? &selector->matches : &selector->fails, id);
        pr_bitmap_set(&selector->known, id);
    }
    if (complete)
        selector->cost = 0;
    for (size_t i = 0; i < pass.done.size; i++)
        free(pass.done.slots[i]);
    pr_table_free(&pass.done);
    json_decref(pass.object);
    return complete;
}

bool pr_devices_select_within(struct pr_device_selectors selectors, struct pr_bitmap *devices,
                              struct pr_bitmap *failing, const struct pr_selector_limit *limit)
{
    struct pr_bitmap part = { 0 };
    bool complete = true;

    for (size_t i = 0; i < selectors.count; i++) {
        struct pr_device_selector *selector = selectors.items[i];

        pr_bitmap_copy(&part, devices);
        pr_bitmap_and_not(&part, &selector->known);
        complete &= learn(selector, &part, limit);
        if (failing && !pr_bitmap_is_empty(&selector->fails)) {
            pr_bitmap_copy(&part, devices);
            pr_bitmap_and(&part, &selector->fails);
            pr_bitmap_or(failing, &part);
        }
        pr_bitmap_and(devices, &selector->matches);
    }
    pr_bitmap_free(&part);
    return complete;
}

void pr_devices_select(struct pr_device_selectors selectors, struct pr_bitmap *devices,
                       struct pr_bitmap *failing)
{
    (void)pr_devices_select_within(selectors, devices, failing, NULL);
}

bool pr_device_may_pass(struct pr_device_selectors selectors, const struct pr_device *device)
{
    for (size_t i = 0; i < selectors.count; i++) {
        struct pr_device_selector *selector = selectors.items[i];

        if (!pr_bitmap_has(&selector->known, device->id)) {
            struct pr_bitmap unknown = { 0 };

            pr_bitmap_set(&unknown, device->id);
            (void)learn(selector, &unknown, NULL);
            pr_bitmap_free(&unknown);
        }
        if (!pr_bitmap_has(&selector->matches, device->id))
            return pr_bitmap_has(&selector->fails, device->id);
    }
    return true;
}
