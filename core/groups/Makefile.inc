libcore_a_SOURCES += \
	core/groups/blueprint.c core/groups/blueprint.h \
	core/groups/capi.c core/groups/capi.h \
	core/groups/capi_cluster.c \
	core/groups/capi_infrastructure.c \
	core/groups/capi_marks.c \
	core/groups/capi_members.c \
	core/groups/capi_objects.c core/groups/capi_objects.h \
	core/groups/capi_resize.c \
	core/groups/capi_template.c \
	core/groups/exec.c core/groups/exec.h \
	core/groups/exec_format.c core/groups/exec_format.h \
	core/groups/exec_journal.c core/groups/exec_journal.h \
	core/groups/exec_notes.c \
	core/groups/kinds.h \
	core/groups/provider.c core/groups/provider.h \
	core/groups/settings.c \
	core/groups/simulated.c core/groups/simulated.h \
	core/groups/snapshot.c

UNIT_TESTS += tests/unit/exec_journal tests/unit/groups tests/unit/provider_outage
