/* An hour of jobs, pods and nodes whose names never recur. Nothing of them may stay behind. */
#include <malloc.h>

#include "rig.h"

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT: gcc ships no header for it */
#endif

enum {
    ROUNDS = 1200, /* of three seconds */
    WINDOW = 20,   /* rounds that each thing lives */
};

static size_t bytes_in_use(void)
{
#ifdef __SANITIZE_ADDRESS__
    return __sanitizer_get_current_allocated_bytes();
#else
    return mallinfo2().uordblks + mallinfo2().hblkhd;
#endif
}

static void arrive(int round)
{
    char *name = pr_format("x%d", round);
    json_t *own = parse("{'labels':{'%s':'%s'}}", name, name);
    json_t *template = a_template(name, 1), *pod = a_consumer(name, name, 1, name);

    /* Labels are new each time. The model keeps the name of every resource that it has seen. */
    pr_json_set(json_object_get(template, "template"), "metadata", own);
    with(json_array_get(pr_json_at(template, "template.spec.containers"), 0),
         "'resources':{'limits':{'example.com/r%d':'1'}}", round % 30);
    rig_put(PR_KIND_NODE,
            with(a_node(name, 4), "'status':{'allocatable':{'example.com/r%d':'4'}}", round % 30));
    rig_put(PR_KIND_POD_TEMPLATE, template);
    rig_put(PR_KIND_REQUEST,
            with(a_request(name, name, 1 + round % 5),
                 "'spec':{'parameters':{'bookingTime':'%ds'}}", 5 + 3 * (round % 30)));
    rig_put(PR_KIND_RESERVATION, a_reservation(name, 1));
    rig_settle();
    rig_put(PR_KIND_POD, with(pod, "'metadata':{'labels':{'pod':'%s'}}", name));
    free(name);
}

static void leave(int round)
{
    static const enum pr_kind kinds[] = { PR_KIND_NODE, PR_KIND_POD, PR_KIND_REQUEST,
                                          PR_KIND_POD_TEMPLATE, PR_KIND_RESERVATION };
    char *name = pr_format("x%d", round);

    for (size_t i = 0; i < PR_COUNT(kinds); i++) {
        rig_remove(kinds[(i + (size_t)round) % PR_COUNT(kinds)], name);
        rig_settle();
    }
    free(name);
}

START_TEST(memory_stays_flat)
{
    size_t bytes = 0, strings = 0;

    rig_start(NULL, 0);
    rig.settings.keep_nodes = true;
    rig_furnish(true);
    rig_ask("waits-throughout", 1000, "");
    for (int round = 0; round <= ROUNDS; round++) {
        arrive(round);
        if (round >= WINDOW)
            leave(round - WINDOW);
        if (round % 60 == 30)
            rig_relist(round % 120 == 30 ? PR_KIND_POD : PR_KIND_REQUEST);
        rig_advance(3 * PR_SECOND);
        pr_buffer_free(&rig.transitions);
        if (round == ROUNDS / 6) {
            bytes = bytes_in_use();
            strings = pr_intern_count();
        }
    }
    ck_assert_uint_gt(rig.writes[PR_KIND_REQUEST], 2 * (size_t)ROUNDS);
    ck_assert_str_eq(pr_buffer_text(&rig.log), "");
    ck_assert_uint_le(pr_intern_count(), strings + 50);
    ck_assert_uint_le(bytes_in_use(), bytes + bytes / 10);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, memory_stays_flat);
}
