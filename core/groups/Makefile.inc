libcore_a_SOURCES += \
	core/groups/kinds.h \
	core/groups/provider.h \
	core/groups/settings.c
