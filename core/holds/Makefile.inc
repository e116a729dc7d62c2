libcore_a_SOURCES += \
	core/holds/extender/assumed_pods.c \
	core/holds/extender/holds.c core/holds/extender/holds.h \
	core/holds/extender/internal.h \
	core/holds/extender/new_nodes.c \
	core/holds/extender/node_filter.c \
	core/holds/extender/pending_pods.c \
	core/holds/extender/preemption.c \
	core/holds/scale_down.c core/holds/scale_down.h
