libcore_a_SOURCES += \
	core/providers/cluster-api/cluster.c \
	core/providers/cluster-api/infrastructure.c \
	core/providers/cluster-api/marks.c \
	core/providers/cluster-api/members.c \
	core/providers/cluster-api/objects.c core/providers/cluster-api/objects.h \
	core/providers/cluster-api/provider.c core/providers/cluster-api/provider.h \
	core/providers/cluster-api/resize.c \
	core/providers/cluster-api/settings.c \
	core/providers/cluster-api/template.c \
	core/providers/declared_node.c core/providers/declared_node.h \
	core/providers/exec/format.c core/providers/exec/format.h \
	core/providers/exec/journal.c core/providers/exec/journal.h \
	core/providers/exec/notes.c \
	core/providers/exec/provider.c core/providers/exec/provider.h \
	core/providers/exec/settings.c \
	core/providers/pods/provider.c \
	core/providers/provider_type.h \
	core/providers/registry.c core/providers/registry.h \
	core/providers/simulated/provider.c core/providers/simulated/provider.h \
	core/providers/simulated/settings.c \
	core/providers/snapshot.c

UNIT_TESTS += tests/unit/exec_journal tests/unit/groups tests/unit/provider_outage
