libcore_a_SOURCES += \
	core/queue/changes.c \
	core/queue/estimates.c core/queue/estimates.h \
	core/queue/heap.c core/queue/heap.h \
	core/queue/hints.c \
	core/queue/internal.h \
	core/queue/kept_nodes.c core/queue/kept_nodes.h \
	core/queue/precedence.c \
	core/queue/queue.c core/queue/queue.h \
	core/queue/size_index.c core/queue/size_index.h \
	core/queue/starvation.c \
	core/queue/timeline.c core/queue/timeline.h \
	core/queue/unschedulable.c

UNIT_TESTS += tests/unit/order tests/unit/order_property
libtesting_a_SOURCES += tests/unit/order_rig.h
