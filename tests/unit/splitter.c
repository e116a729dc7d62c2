#include "kube/splitter.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "runner.h"

static bool note(void *context, const struct pr_frame *frame)
{
    static const char *const types[] = { "put", "deleted", "bookmark", "error" };
    json_t *identity = pr_frame_identity(frame);
    char *version = pr_span_copy(pr_frame_version(frame));
    struct pr_error message;

    if (frame->type == PR_FRAME_ERROR) {
        int code = pr_status_read(frame->object, &message);

        pr_buffer_printf(context, "error %d %s;", code, message.text);
    } else {
        pr_buffer_printf(context, "%s %s@%s;", types[frame->type],
                         pr_json_text_or(identity, "metadata.name", ""), version);
    }
    free(version);
    json_decref(identity);
    return true;
}

/* What the splitter makes of `input`, given the bytes up to `cut` and then `step` at a time. */
static char *split(bool watch, struct pr_span input, size_t cut, size_t step)
{
    struct pr_buffer out = { 0 };
    struct pr_splitter splitter = { .is_watch = watch, .take = note, .context = &out };
    struct pr_error err;
    int rc = pr_splitter_feed(&splitter, input.bytes, cut, &err);

    for (size_t at = cut; rc == 0 && at < input.length; at += step)
        rc = pr_splitter_feed(&splitter, input.bytes + at, PR_MIN(step, input.length - at), &err);
    if (rc == 0 && !watch)
        rc = pr_splitter_finish(&splitter, &err);
    if (rc != 0)
        pr_buffer_printf(&out, "! %s", err.text);
    else if (!watch)
        pr_buffer_printf(&out, "end %s next %s", splitter.version, splitter.next_page);
    pr_splitter_free(&splitter);
    return pr_buffer_take(&out);
}

static void expect_at_every_split(bool watch, struct pr_span input, const char *want)
{
    for (size_t cut = 0; cut <= input.length; cut++) {
        char *in_two = split(watch, input, cut, input.length);

        ck_assert_msg(!strcmp(in_two, want), "cut at %zu: got %s, want %s", cut, in_two, want);
        free(in_two);
    }
    char *bytewise = split(watch, input, 0, 1);
    ck_assert_str_eq(bytewise, want);
    free(bytewise);
}

/* Single quotes stand for double ones. */
static const struct {
    bool watch;
    const char *input, *want;
} texts[] = {
    { false,
      "{'kind':'L','metadata':{'resourceVersion':'9','continue':'x\\u002by'},'items':["
      "{'metadata':{'name':'a','resourceVersion':'1'}},{'metadata':{'name':'b'}}]}\n",
      "put a@1;put b@;end 9 next x+y" },
    { false,
      "{'items':[{'metadata':{'name':'a'}}],'kind':'items','metadata':{'resourceVersion':'9'}}",
      "put a@;end 9 next " },
    { false,
      " {\r\n 'items' : [ { 'metadata' : { 'name' : 'a' } } ] , 'metadata' : { 'resourceVersion' : "
      "'9' } } ",
      "put a@;end 9 next " },
    { false, "{'items':null,'metadata':{'resourceVersion':'9'}}", "end 9 next " },
    { false,
      "{'metadata':{'resourceVersion':'9'},'other':[{'items':[{}]}],'items':[{'x':'}]\\'\\\\',"
      "'items':[{}],'spec':{'metadata':{'name':'inner'}},'metadata':{'name':'a'}}]}",
      "put a@;end 9 next " },
    { false, "{'metadata':{'resourceVersion':'9'},'items':[{'metadata':{'name':'a'}}",
      "put a@;! the list breaks off" },
    { false, "{'kind':'Status','metadata':{}}",
      "! the reply is not a list: it has no resourceVersion" },
    { false, "{'metadata':{'resourceVersion':'9'}}{}", "! a JSON object was expected" },
    { false, "{'metadata':{'resourceVersion':}}", "! the list's metadata is not JSON" },
    { false, "<html>", "! the reply is neither JSON nor Kubernetes protobuf" },
    { false, "", "! the list breaks off" },
    { true,
      "{'type':'ADDED','object':{'metadata':{'name':'a','resourceVersion':'1'}}}\n"
      "{'object':{'type':'ERROR','metadata':{'name':'a','resourceVersion':'2'}},'type':'MODIFIED'}"
      "{'type':'DELETED','object':{'metadata':{'name':'a','resourceVersion':'3'}}}\n"
      "{'type':'BOOKMARK','object':{'metadata':{'resourceVersion':'4'}}}\n"
      "{'type':'ERROR','object':{'kind':'Status','message':'too old','code':410}}\n{'type':",
      "put a@1;put a@2;deleted a@3;bookmark @4;error 410 too old;" },
    { true, "{'type':'RENAMED','object':{}}", "! a watch event has an unknown type" },
    { true, "{'type':'ADDED'}", "! a watch event has no object" },
    { true, "\n}", "! a JSON object was expected" },
    { true, "\x7f\x01\x01\x01", "! an object is larger than 32 MiB" },
};

static char *with_double_quotes(const char *text)
{
    char *copy = pr_strdup(text);

    for (char *c = strchr(copy, '\''); c; c = strchr(c, '\''))
        *c = '"';
    return copy;
}

START_TEST(text_is_split_alike_wherever_it_is_cut)
{
    char *input = with_double_quotes(texts[_i].input);

    expect_at_every_split(texts[_i].watch, (struct pr_span){ input, strlen(input) },
                          texts[_i].want);
    free(input);
}
END_TEST

static void add_varint(struct pr_buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        pr_buffer_add(out, &(uint8_t){ (uint8_t)(value | 0x80) }, 1);
    pr_buffer_add(out, &(uint8_t){ (uint8_t)value }, 1);
}

/* Frees `body`. */
static void add_field(struct pr_buffer *out, uint64_t number, struct pr_buffer body)
{
    add_varint(out, number << 3 | 2);
    add_varint(out, body.length);
    pr_buffer_add(out, body.data, body.length);
    pr_buffer_free(&body);
}

static struct pr_buffer plain(const char *text)
{
    struct pr_buffer out = { 0 };

    pr_buffer_puts(&out, text);
    return out;
}

static struct pr_buffer object(const char *name, const char *version)
{
    struct pr_buffer out = { 0 }, metadata = { 0 }, padding = { 0 };

    add_field(&metadata, 1, plain(name));
    add_field(&metadata, 6, plain(version));
    add_field(&out, 1, metadata);
    pr_buffer_printf(&padding, "%200s", ""); /* so that lengths take two bytes */
    add_field(&out, 2, padding);
    return out;
}

static struct pr_buffer wrapped(struct pr_buffer message)
{
    struct pr_buffer out = { 0 };

    pr_buffer_add(&out, "k8s", 4);
    add_field(&out, 1, plain("\n\2v1"));
    add_field(&out, 2, message);
    add_field(&out, 3, plain(""));
    add_field(&out, 4, plain(""));
    return out;
}

static struct pr_buffer protobuf_list(void)
{
    struct pr_buffer list = { 0 }, metadata = { 0 };

    add_field(&metadata, 2, plain("9"));
    add_field(&metadata, 3, plain("more"));
    add_field(&list, 1, metadata);
    add_field(&list, 2, object("a", "1"));
    add_varint(&list, 7 << 3); /* a field of a later version */
    add_varint(&list, 300);
    add_field(&list, 2, object("b", "2"));
    return wrapped(list);
}

START_TEST(a_protobuf_list_is_split_alike_wherever_it_is_cut)
{
    struct pr_buffer list = protobuf_list();

    expect_at_every_split(false, (struct pr_span){ list.data, list.length },
                          "put a@1;put b@2;end 9 next more");
    pr_buffer_free(&list);
}
END_TEST

START_TEST(a_short_protobuf_list_never_passes_for_a_whole_one)
{
    struct pr_buffer list = protobuf_list();
    const size_t trailer = 4;

    for (size_t length = 0; length < list.length - trailer; length++) {
        char *got = split(false, (struct pr_span){ list.data, length }, length, 1);

        ck_assert_msg(strstr(got, "! the list breaks off"), "%zu bytes gave %s", length, got);
        free(got);
    }
    pr_buffer_free(&list);
}
END_TEST

static void add_event(struct pr_buffer *out, const char *type, struct pr_buffer message)
{
    struct pr_buffer event = { 0 }, extension = { 0 };

    add_field(&event, 1, plain(type));
    add_field(&extension, 1, wrapped(message));
    add_field(&event, 2, extension);
    pr_buffer_add(out, (uint8_t[]){ 0, 0, (uint8_t)(event.length >> 8), (uint8_t)event.length }, 4);
    pr_buffer_add(out, event.data, event.length);
    pr_buffer_free(&event);
}

START_TEST(a_protobuf_watch_is_split_alike_wherever_it_is_cut)
{
    struct pr_buffer stream = { 0 }, status = { 0 };

    add_event(&stream, "ADDED", object("a", "1"));
    add_event(&stream, "DELETED", object("a", "2"));
    add_event(&stream, "BOOKMARK", object("", "3"));
    add_field(&status, 3, plain("too old"));
    add_varint(&status, 6 << 3);
    add_varint(&status, 410);
    add_event(&stream, "ERROR", status);
    expect_at_every_split(true, (struct pr_span){ stream.data, stream.length },
                          "put a@1;deleted a@2;bookmark @3;error 410 too old;");
    pr_buffer_free(&stream);
}
END_TEST

static bool count(void *context, const struct pr_frame *frame PR_UNUSED)
{
    ++*(size_t *)context;
    return true;
}

START_TEST(memory_does_not_grow_with_a_list)
{
    static const char item[] = "{\"metadata\":{\"name\":\"a\"}},";
    size_t items = 0;
    struct pr_splitter splitter = { .take = count, .context = &items };

    ck_assert_int_eq(pr_splitter_feed(&splitter, "{\"items\":[", 10, NULL), 0);
    for (size_t i = 0; i < 10000; i++)
        if (pr_splitter_feed(&splitter, item, strlen(item), NULL) != 0)
            ck_abort();
    ck_assert_uint_eq(items, 10000);
    ck_assert_uint_lt(splitter.pending.capacity, 1024);
    pr_splitter_free(&splitter);
}
END_TEST

START_TEST(an_endless_object_is_refused)
{
    struct pr_splitter splitter = { .is_watch = true };
    struct pr_buffer piece = { 0 };
    struct pr_error err;
    size_t fed = 0;

    pr_buffer_printf(&piece, "%65536s", "");
    ck_assert_int_eq(pr_splitter_feed(&splitter, "{\"", 2, &err), 0);
    while (fed <= PR_FRAME_LIMIT &&
           pr_splitter_feed(&splitter, piece.data, piece.length, &err) == 0)
        fed += piece.length;
    ck_assert_uint_le(fed, PR_FRAME_LIMIT);
    ck_assert_str_eq(err.text, "an object is larger than 32 MiB");
    pr_buffer_free(&piece);
    pr_splitter_free(&splitter);
}
END_TEST

static const struct {
    const char *input, *want;
} objects[] = {
    { "{'metadata':{'managedFields':[{'f:a':{'}':1}}],'name':'a'},'spec':{'managedFields':1}}",
      "{'metadata':{'name':'a'},'spec':{'managedFields':1}}" },
    { "{'metadata':{'name':'a'}}", "{'metadata':{'name':'a'}}" },
    { "{'metadata':{'name':'a'},'spec':99999999999999999999}", NULL },
    { "[]", NULL },
};

START_TEST(json_is_decoded_without_managed_fields)
{
    char *input = with_double_quotes(objects[_i].input);
    const struct pr_frame frame = { .object = { input, strlen(input) } };
    json_t *decoded = pr_frame_decode(&frame, PR_KIND_COUNT, NULL);

    ck_assert(!decoded == !objects[_i].want);
    if (decoded) {
        char *got = pr_json_dump(decoded), *want = with_double_quotes(objects[_i].want);

        ck_assert_str_eq(got, want);
        free(got);
        free(want);
    }
    json_decref(decoded);
    free(input);
}
END_TEST

START_TEST(an_error_in_plain_text_is_quoted_by_its_first_line)
{
    static const char body[] = "Too many requests\r\nmore";
    struct pr_error message;

    ck_assert_int_eq(pr_status_read((struct pr_span){ body, strlen(body) }, &message), 0);
    ck_assert_str_eq(message.text, "Too many requests");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, text_is_split_alike_wherever_it_is_cut, texts);
    tcase_add_test(tests, a_protobuf_list_is_split_alike_wherever_it_is_cut);
    tcase_add_test(tests, a_short_protobuf_list_never_passes_for_a_whole_one);
    tcase_add_test(tests, a_protobuf_watch_is_split_alike_wherever_it_is_cut);
    tcase_add_test(tests, memory_does_not_grow_with_a_list);
    tcase_add_test(tests, an_endless_object_is_refused);
    ADD_TABLE_TEST(tests, json_is_decoded_without_managed_fields, objects);
    tcase_add_test(tests, an_error_in_plain_text_is_quoted_by_its_first_line);
}
