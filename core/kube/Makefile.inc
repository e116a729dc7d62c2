libcore_a_SOURCES += \
	core/kube/client.h \
	core/kube/clock.c core/kube/clock.h \
	core/kube/feed.h \
	core/kube/process.h \
	core/kube/watch.h
