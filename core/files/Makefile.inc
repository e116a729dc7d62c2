libcore_a_SOURCES += \
	core/files/arena.c core/files/arena.h \
	core/files/builder.c core/files/builder.h \
	core/files/documents.c core/files/documents.h \
	core/files/keys.c core/files/keys.h \
	core/files/parse_json.c \
	core/files/parse_yaml.c \
	core/files/parser.h \
	core/files/store.c core/files/store.h \
	core/files/text.c core/files/text.h \
	core/files/value.c core/files/value.h \
	core/files/yaml.c core/files/yaml.h
