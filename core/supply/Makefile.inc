libcore_a_SOURCES += \
	core/supply/arrival.c \
	core/supply/autoscaler.c core/supply/autoscaler.h \
	core/supply/back_off.c core/supply/back_off.h \
	core/supply/balance.c \
	core/supply/buy.c \
	core/supply/daemon_sets.c \
	core/supply/delivery.c \
	core/supply/expander.c core/supply/expander.h \
	core/supply/group.c core/supply/group.h \
	core/supply/guessed_labels.c \
	core/supply/limits.c \
	core/supply/node_groups.c \
	core/supply/note.c core/supply/note.h \
	core/supply/resize.c \
	core/supply/scale_ups.c \
	core/supply/state.h \
	core/supply/supply.c core/supply/supply.h \
	core/supply/sync.c \
	core/supply/template.c \
	core/supply/upcoming_nodes.c \
	core/supply/waste.c

libtesting_a_SOURCES += tests/unit/cloud.c tests/unit/cloud.h

UNIT_TESTS += \
	tests/unit/scale_faults \
	tests/unit/scale_settle \
	tests/unit/scale_up \
	tests/unit/supply
