#include "files/yaml.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "files/documents.h"

static int keep_first(void *context, const struct pr_value *document,
                      struct pr_error *err PR_UNUSED)
{
    json_t **first = context;

    if (!*first)
        *first = pr_value_to_json(document);
    return 0;
}

json_t *pr_yaml_load(const char *path, struct pr_error *err)
{
    json_t *first = NULL;
    struct pr_document_sink sink = { .context = &first, .document = keep_first };
    struct pr_text *text = pr_text_open(path, err);
    int rc = text ? pr_documents_read(text, &sink, err) : -1;

    pr_text_close(text);
    if (rc == 0)
        return first ? first : json_null();
    json_decref(first);
    return NULL;
}

static int append(void *context, unsigned char *bytes, size_t length)
{
    pr_buffer_add(context, bytes, length);
    return 1;
}

/* JSON is valid UTF-8 and the output is memory, so nothing else can make these calls fail. */
static void emit(yaml_emitter_t *emitter, yaml_event_t *event, int initialized)
{
    if (!initialized || !yaml_emitter_emit(emitter, event))
        pr_out_of_memory();
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, bool quoted)
{
    yaml_scalar_style_t style = quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
    yaml_event_t event;

    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1,
                                      style));
}

/* Other readers take more for numbers and dates than kubectl does, so all with a digit in front
 * is quoted. */
static void emit_string(yaml_emitter_t *emitter, const char *text)
{
    emit_scalar(emitter, text,
                !isalpha((unsigned char)*text) || pr_plain_type(text) != PR_VALUE_STRING ||
                    strchr(text, '\n'));
}

static void emit_value(yaml_emitter_t *emitter, const json_t *value)
{
    yaml_event_t event;
    const char *key;
    json_t *member;

    if (json_is_object(value)) {
        emit(emitter, &event,
             yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE));
        json_object_foreach ((json_t *)value, key, member) {
            emit_string(emitter, key);
            emit_value(emitter, member);
        }
        emit(emitter, &event, yaml_mapping_end_event_initialize(&event));
    } else if (json_is_array(value)) {
        emit(
            emitter, &event,
            yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE));
        for (size_t i = 0; i < json_array_size(value); i++)
            emit_value(emitter, json_array_get(value, i));
        emit(emitter, &event, yaml_sequence_end_event_initialize(&event));
    } else if (json_is_string(value)) {
        emit_string(emitter, json_string_value(value));
    } else {
        char *text = pr_json_dump(value);

        emit_scalar(emitter, text, false);
        free(text);
    }
}

void pr_yaml_dump(const json_t *value, struct pr_buffer *out)
{
    yaml_emitter_t emitter;
    yaml_event_t event;

    if (!yaml_emitter_initialize(&emitter))
        pr_out_of_memory();
    yaml_emitter_set_output(&emitter, append, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1));
    emit_value(&emitter, value);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, 1));
    emit(&emitter, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&emitter);
}
