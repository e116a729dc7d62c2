#include "files/builder.h"

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/hash.h"
#include "files/keys.h"

enum {
    VALUE_COST = 16 /* in bytes of text, when expansion is weighed */
};

struct size {
    size_t values;
    size_t bytes;
};

struct anchor {
    struct pr_value value;
    struct size size;
    size_t height;
    bool complete;
    UT_hash_handle hh;
};

/* A list or map that is still open. */
struct open_value {
    struct pr_value value;
    struct anchor *anchor;
    size_t first; /* of its members, in `pending` */
    size_t height;
    const char *key; /* that waits for its value */
    uint32_t key_line;
    bool streams; /* its items go to the sink one by one, and their memory is reused */
    struct size held_before;
    struct pr_arena arena_before;
};

struct pr_builder {
    const struct pr_text *text;
    const struct pr_document_sink *sink;
    struct pr_error *err;
    struct pr_arena scratch;
    struct pr_arena anchored; /* outlives the items of a list */
    struct anchor *anchors;
    size_t open_anchors;
    struct pr_value *pending; /* the members so far of all open values */
    size_t pending_count, pending_capacity;
    struct size held;           /* of the current object */
    uint64_t spelled, expanded; /* the cost of the input as written, and of what its aliases add */
    size_t taken, to_skip;      /* items that the sink took, and those of them before a restart */
    bool left_items;
    size_t depth;
    struct open_value frames[PR_MAX_DEPTH];
};

struct pr_builder *pr_builder_create(const struct pr_text *text,
                                     const struct pr_document_sink *sink, struct pr_error *err)
{
    struct pr_builder *builder = pr_alloc(sizeof *builder);

    builder->text = text;
    builder->sink = sink;
    builder->err = err;
    builder->pending_capacity = 64;
    builder->pending = pr_alloc_array(builder->pending_capacity, sizeof *builder->pending);
    return builder;
}

static void forget_document(struct pr_builder *builder)
{
    HASH_CLEAR(hh, builder->anchors);
    pr_arena_free(&builder->scratch);
    pr_arena_free(&builder->anchored);
    builder->open_anchors = builder->pending_count = builder->depth = 0;
    builder->taken = builder->to_skip = 0;
    builder->held = (struct size){ 0 };
    builder->left_items = false;
}

void pr_builder_destroy(struct pr_builder *builder)
{
    forget_document(builder);
    free(builder->pending);
    free(builder);
}

void pr_builder_restart(struct pr_builder *builder)
{
    size_t taken = builder->taken;

    forget_document(builder);
    builder->to_skip = taken;
}

#define FAIL(builder, line, ...) pr_text_fail((builder)->text, line, (builder)->err, __VA_ARGS__)

static struct pr_arena *arena_of(struct pr_builder *builder)
{
    return builder->open_anchors ? &builder->anchored : &builder->scratch;
}

static struct open_value *innermost(struct pr_builder *builder)
{
    return builder->depth ? &builder->frames[builder->depth - 1] : NULL;
}

static bool wants_key(const struct open_value *frame)
{
    return frame && frame->value.type == PR_VALUE_MAP && !frame->key;
}

static uint64_t cost_of(struct size size)
{
    return size.bytes + (uint64_t)size.values * VALUE_COST;
}

static int fail_too_large(const struct pr_builder *builder, uint32_t line, int limit,
                          const char *unit)
{
    const char *advice = builder->left_items ? "; put the list's kind before its items"
                         : builder->anchors  ? ", with its aliases expanded"
                                             : "";

    return FAIL(builder, line, "one object is larger than the limit of %d %s%s", limit, unit,
                advice);
}

int pr_builder_check_size(const struct pr_builder *builder, size_t bytes, uint32_t line)
{
    if (bytes > (size_t)PR_MAX_OBJECT_MIB << 20)
        return fail_too_large(builder, line, PR_MAX_OBJECT_MIB, "MiB");
    return 0;
}

static int hold(struct pr_builder *builder, struct size size, uint32_t line)
{
    builder->held.values += size.values;
    builder->held.bytes += size.bytes;
    if (builder->held.values > PR_MAX_OBJECT_VALUES)
        return fail_too_large(builder, line, PR_MAX_OBJECT_VALUES, "values");
    if (builder->anchored.total > (size_t)PR_MAX_ANCHORED_MIB << 20)
        return FAIL(builder, line, "the anchors of one document take more than the limit of %d MiB",
                    PR_MAX_ANCHORED_MIB);
    return pr_builder_check_size(builder, builder->held.bytes, line);
}

static int check_depth(const struct pr_builder *builder, size_t height, uint32_t line)
{
    if (builder->depth + height > PR_MAX_DEPTH)
        return FAIL(builder, line, "nested deeper than the limit of %d levels", PR_MAX_DEPTH);
    return 0;
}

/* An escaped NUL would cut the text short, so it becomes a '?'. */
static const char *copy_text(struct pr_arena *arena, const char *text, size_t length)
{
    char *copy = pr_arena_take(arena, length + 1);

    memcpy(copy, text, length);
    copy[length] = '\0';
    for (size_t at = strlen(copy); at < length; at += strlen(copy + at))
        copy[at] = '?';
    return copy;
}

static struct anchor *begin_anchor(struct pr_builder *builder, const char *name)
{
    if (!name)
        return NULL;
    size_t length = strlen(name);
    struct anchor *anchor = pr_arena_take(&builder->anchored, sizeof *anchor), *older;
    const char *key = copy_text(&builder->anchored, name, length);

    *anchor = (struct anchor){ .size = builder->held };
    HASH_FIND(hh, builder->anchors, key, length, older);
    if (older)
        HASH_DEL(builder->anchors, older);
    HASH_ADD_KEYPTR(hh, builder->anchors, key, length, anchor);
    builder->open_anchors++;
    return anchor;
}

static void end_anchor(struct pr_builder *builder, struct anchor *anchor,
                       const struct pr_value *value, size_t height)
{
    if (!anchor)
        return;
    anchor->value = *value;
    anchor->size.values = builder->held.values - anchor->size.values;
    anchor->size.bytes = builder->held.bytes - anchor->size.bytes;
    anchor->height = height;
    anchor->complete = true;
    builder->open_anchors--;
}

static int set_key(struct pr_builder *builder, struct open_value *frame, const struct pr_value *key)
{
    if (key->type == PR_VALUE_LIST || key->type == PR_VALUE_MAP)
        return FAIL(builder, key->line, "a key cannot be %s; is this a {{ template }} to fill in?",
                    pr_value_type_name(key->type));
    if (key->type == PR_VALUE_NULL)
        return FAIL(builder, key->line, "a key cannot be empty or null");
    frame->key = key->text;
    frame->key_line = key->line;
    if (key->type == PR_VALUE_BOOLEAN)
        frame->key = pr_value_is_true(key) ? "true" : "false";
    if (key->type == PR_VALUE_INTEGER) {
        char *decimal = pr_value_decimal(key);

        frame->key = copy_text(arena_of(builder), decimal, strlen(decimal));
        free(decimal);
    }
    return 0;
}

static enum pr_item_result offer(struct pr_builder *builder, struct open_value *list,
                                 const struct pr_value *item)
{
    struct pr_value head = { .type = PR_VALUE_MAP,
                             .members = builder->pending,
                             .count = list->first };
    enum pr_item_result result = PR_ITEM_TAKEN;

    if (builder->taken >= builder->to_skip)
        result = builder->sink->item(builder->sink->context, item, &head, builder->err);
    if (result == PR_ITEM_TAKEN) {
        builder->taken++;
        builder->held = list->held_before;
        pr_arena_rewind(&builder->scratch, &list->arena_before);
    } else {
        list->streams = false;
        builder->left_items = true;
    }
    return result;
}

static int finish_document(struct pr_builder *builder, const struct pr_value *document)
{
    int rc = 0;

    if (document->type != PR_VALUE_NULL)
        rc = builder->sink->document(builder->sink->context, document, builder->err);
    forget_document(builder);
    return rc;
}

/* Gives a complete value to whatever it is part of. */
static int place(struct pr_builder *builder, struct pr_value value, size_t height)
{
    struct open_value *frame = innermost(builder);

    if (!frame)
        return finish_document(builder, &value);
    if (wants_key(frame))
        return set_key(builder, frame, &value);
    frame->height = PR_MAX(frame->height, height);
    if (frame->streams) {
        enum pr_item_result result = offer(builder, frame, &value);

        if (result != PR_ITEM_LEFT)
            return result == PR_ITEM_TAKEN ? 0 : -1;
    }
    value.key = frame->key;
    value.line = frame->key ? frame->key_line : value.line;
    frame->key = NULL;
    if (builder->pending_count == builder->pending_capacity) {
        builder->pending_capacity *= 2;
        builder->pending =
            pr_resize_array(builder->pending, builder->pending_capacity, sizeof value);
    }
    builder->pending[builder->pending_count++] = value;
    return 0;
}

static bool would_stream(const struct pr_builder *builder)
{
    const char *key = builder->frames[0].key;

    return builder->sink->item && !builder->open_anchors &&
           (builder->depth == 0 || (builder->depth == 1 && pr_same_text(key, "items")));
}

int pr_builder_add(struct pr_builder *builder, const struct pr_token *token)
{
    struct pr_value value = { .type = token->type, .line = token->line };
    bool is_key = wants_key(innermost(builder));
    struct anchor *anchor = begin_anchor(builder, token->anchor);
    struct size size = { .values = !is_key, .bytes = token->length };

    builder->spelled += cost_of(size);
    if (hold(builder, size, token->line) != 0)
        return -1;
    if (value.type != PR_VALUE_LIST && value.type != PR_VALUE_MAP) {
        value.text =
            token->merge ? pr_merge_key : copy_text(arena_of(builder), token->text, token->length);
        end_anchor(builder, anchor, &value, 0);
        return place(builder, value, 0);
    }
    if (check_depth(builder, 1, token->line) != 0)
        return -1;
    builder->frames[builder->depth] = (struct open_value){
        .value = value,
        .anchor = anchor,
        .first = builder->pending_count,
        .streams = value.type == PR_VALUE_LIST && would_stream(builder),
        .held_before = builder->held,
        .arena_before = builder->scratch,
    };
    builder->depth++;
    return 0;
}

int pr_builder_close(struct pr_builder *builder)
{
    const struct open_value *frame = &builder->frames[--builder->depth];
    struct pr_value value = frame->value;
    size_t count = builder->pending_count - frame->first;
    struct pr_value *members = pr_arena_take(arena_of(builder), count * sizeof *members);

    value.members = memcpy(members, builder->pending + frame->first, count * sizeof *members);
    value.count = count;
    builder->pending_count = frame->first;
    if (value.type == PR_VALUE_MAP &&
        pr_resolve_keys(&value, arena_of(builder), builder->text, builder->err) != 0)
        return -1;
    end_anchor(builder, frame->anchor, &value, frame->height + 1);
    return place(builder, value, frame->height + 1);
}

int pr_builder_alias(struct pr_builder *builder, const char *name, uint32_t line)
{
    struct anchor *anchor;

    HASH_FIND_STR(builder->anchors, name, anchor);
    if (!anchor)
        return FAIL(builder, line, "no anchor &%s comes before this alias in its document", name);
    if (!anchor->complete)
        return FAIL(builder, line, "the anchor &%s contains itself", name);
    builder->spelled += VALUE_COST;
    builder->expanded += cost_of(anchor->size);
    if (builder->expanded >
        builder->spelled * PR_MAX_EXPANSION + ((uint64_t)PR_FREE_EXPANSION_MIB << 20))
        return FAIL(builder, line, "aliases expand the input beyond the limit of %d times its size",
                    PR_MAX_EXPANSION);
    if (hold(builder, anchor->size, line) != 0 || check_depth(builder, anchor->height, line) != 0)
        return -1;
    struct pr_value value = anchor->value;
    value.line = line;
    return place(builder, value, anchor->height);
}
