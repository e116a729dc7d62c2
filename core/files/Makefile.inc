libcore_a_SOURCES += \
	core/files/text.h \
	core/files/yaml.h
