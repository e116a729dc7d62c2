libcore_a_SOURCES += \
	core/queue/changed_pods.c core/queue/changed_pods.h \
	core/queue/heap.c core/queue/heap.h \
	core/queue/precedence.c core/queue/precedence.h \
	core/queue/size_index.c core/queue/size_index.h \
	core/queue/unschedulable.c
