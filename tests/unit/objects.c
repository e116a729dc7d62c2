#include "objects.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "ledger/record.h"

#define POD_SPEC "'spec':{'containers':[{'name':'main'," ASKS("'cpu':'%d'") "}]}"
#define NAMED "'metadata':{'namespace':'default','name':'%s'}"

/* What lies under `target` may be shared with a stored object, so it is copied before it changes.
 */
static void merge(json_t *target, json_t *patch)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (patch, key, value) {
        json_t *old = json_object_get(target, key);

        if (json_is_null(value)) {
            (void)json_object_del(target, key);
        } else if (json_is_object(value)) {
            pr_json_set(target, key, json_is_object(old) ? json_copy(old) : json_object());
            merge(json_object_get(target, key), value);
        } else {
            pr_json_set(target, key, json_incref(value));
        }
    }
}

json_t *with(json_t *object, const char *patch, ...)
{
    va_list args;

    va_start(args, patch);
    char *fields = pr_vformat(patch, args);
    va_end(args);
    json_t *changes = parse("{%s}", fields);

    merge(object, changes);
    json_decref(changes);
    free(fields);
    return object;
}

json_t *a_node(const char *name, int cpus)
{
    return parse("{'metadata':{'name':'%s','labels':{'kubernetes.io/hostname':'%s'}},"
                 "'status':{'allocatable':{'cpu':'%d','pods':'110'},"
                 "'conditions':[{'type':'Ready','status':'True'}]}}",
                 name, name, cpus);
}

json_t *a_template(const char *name, int cpus)
{
    return parse("{" NAMED ",'template':{" POD_SPEC "}}", name, cpus);
}

json_t *a_pod(const char *name, const char *node, int cpus)
{
    json_t *pod = parse("{" NAMED "," POD_SPEC "}", name, cpus);

    if (node)
        pr_json_set_text(json_object_get(pod, "spec"), "nodeName", node);
    return pod;
}

json_t *a_consumer(const char *name, const char *node, int cpus, const char *request)
{
    return with(a_pod(name, node, cpus), "'metadata':{'annotations':{'" CONSUMES "':'%s'}}",
                request);
}

json_t *a_request(const char *name, const char *template_name, int count)
{
    return parse("{" NAMED ",'spec':{'provisioningClassName':'" CHECK_CAPACITY "',"
                 "'podSets':[{'podTemplateRef':{'name':'%s'},'count':%d}]}}",
                 name, template_name, count);
}

json_t *a_reservation(const char *name, int cpus)
{
    return parse("{'metadata':{'name':'%s'},'spec':{'template':{" POD_SPEC "},"
                 "'owners':[{'labelSelector':{'matchLabels':{'owner':'%s'}}}]}}",
                 name, cpus, name);
}

struct pr_class_settings a_class(char *prefix, char *plugin)
{
    return (struct pr_class_settings){
        .prefix = prefix,
        .plugin = plugin,
        .origin = "test.conf:1",
        .booking_time = 10 * PR_MINUTE,
        .max_booking_time = PR_HOUR,
        .hold = true,
    };
}

struct pr_classes *load_classes(const struct pr_class_settings *settings, size_t count)
{
    struct pr_error err = { "" };
    struct pr_classes *classes = pr_classes_load(settings, count, "plugins/.libs", &err);

    ck_assert_msg(classes, "%s", err.text);
    return classes;
}

static const json_t *furthest_condition(const json_t *request)
{
    static const char *const types[] = { "Failed", "BookingExpired", "Provisioned", "Accepted" };
    const json_t *condition = NULL;

    for (size_t i = 0; i < PR_COUNT(types) && !condition; i++)
        condition = pr_json_condition(json_object_get(request, "status"), types[i]);
    return condition;
}

struct text verdict_of(const json_t *object)
{
    const json_t *condition = furthest_condition(object);
    struct text verdict;

    if (condition)
        (void)snprintf(
            verdict.text, sizeof verdict.text, "%s=%s %s", pr_json_text_or(condition, "type", ""),
            pr_json_text_or(condition, "status", ""), pr_json_text_or(condition, "reason", ""));
    else
        (void)snprintf(verdict.text, sizeof verdict.text, "%s",
                       pr_json_text_or(object, "status.phase", object ? "" : "gone"));
    return verdict;
}

const char *message_of(const json_t *request)
{
    return pr_json_text_or(furthest_condition(request), "message", "");
}

struct text places_of(const json_t *request)
{
    struct pr_record *record = NULL;
    struct pr_buffer words = { 0 };
    struct text places;

    (void)pr_record_read(pr_json_at(request, "status.provisioningClassDetails"), &record, NULL);
    for (size_t i = 0; record && i < record->set_count; i++) {
        const struct pr_booked_set *set = &record->sets[i];

        pr_buffer_puts(&words, i ? " | " : "");
        for (size_t k = 0; k < set->place_count; k++)
            pr_buffer_printf(&words, "%s%s:%" PRId64, k ? " " : "", set->places[k].node,
                             set->places[k].count);
    }
    (void)snprintf(places.text, sizeof places.text, "%s", pr_buffer_text(&words));
    pr_buffer_free(&words);
    pr_record_destroy(record);
    return places;
}
