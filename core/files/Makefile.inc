libcore_a_SOURCES += \
	core/files/builder.c core/files/builder.h \
	core/files/check.c core/files/check.h \
	core/files/documents.c core/files/documents.h \
	core/files/identity.c core/files/identity.h \
	core/files/keys.c core/files/keys.h \
	core/files/manifest.c core/files/manifest.h \
	core/files/parse_json.c \
	core/files/parse_yaml.c \
	core/files/parser.h \
	core/files/paths.c \
	core/files/schema.c core/files/schema.h \
	core/files/schema_parts.h \
	core/files/schema_pod.c \
	core/files/section.c core/files/section.h \
	core/files/value.c core/files/value.h \
	core/files/walk.c core/files/walk.h \
	core/files/words.c core/files/words.h \
	core/files/workload_fields.c core/files/workload_fields.h \
	core/files/workload_kinds.c core/files/workload_kinds.h \
	core/files/workloads.c core/files/workloads.h \
	core/files/yaml.c core/files/yaml.h

UNIT_TESTS += tests/unit/manifest tests/unit/store tests/unit/yaml
