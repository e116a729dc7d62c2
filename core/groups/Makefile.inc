libcore_a_SOURCES += \
	core/groups/blueprint.c core/groups/blueprint.h \
	core/groups/capi.c core/groups/capi.h \
	core/groups/capi_infrastructure.c \
	core/groups/capi_objects.c core/groups/capi_objects.h \
	core/groups/capi_resize.c \
	core/groups/capi_template.c \
	core/groups/exec.c \
	core/groups/exec_format.c core/groups/exec_format.h \
	core/groups/kinds.h \
	core/groups/provider.c core/groups/provider.h \
	core/groups/settings.c \
	core/groups/simulated.c core/groups/simulated.h

UNIT_TESTS += tests/unit/groups
