libcore_a_SOURCES += \
	core/kube/access.c core/kube/access.h \
	core/kube/base64.c core/kube/base64.h \
	core/kube/blocking.c core/kube/blocking.h \
	core/kube/client.c core/kube/client.h \
	core/kube/connection_pool.c \
	core/kube/credentials.c core/kube/credentials.h \
	core/kube/election.c core/kube/election.h \
	core/kube/elector.c core/kube/elector.h \
	core/kube/events.c core/kube/events.h \
	core/kube/exchange.h \
	core/kube/frame.c core/kube/frame.h \
	core/kube/informers.c core/kube/informers.h \
	core/kube/kubeconfig.c \
	core/kube/pace.c core/kube/pace.h \
	core/kube/paths.c \
	core/kube/proxy.c \
	core/kube/reflector.c core/kube/reflector.h \
	core/kube/rejects.c core/kube/rejects.h \
	core/kube/span.c core/kube/span.h \
	core/kube/splitter.c core/kube/splitter.h \
	core/kube/transfer.c \
	core/kube/writer.c core/kube/writer.h

UNIT_TESTS += tests/unit/api_requests tests/unit/election tests/unit/kubeconfig
UNIT_TESTS += tests/unit/pace
UNIT_TESTS += tests/unit/process tests/unit/rejects tests/unit/splitter tests/unit/timings
