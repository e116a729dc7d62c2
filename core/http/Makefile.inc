libcore_a_SOURCES += \
	core/http/address.c core/http/address.h \
	core/http/connections.c core/http/connections.h \
	core/http/extender.c core/http/extender.h \
	core/http/extender_bind.c \
	core/http/extender_internal.h \
	core/http/extender_patches.c \
	core/http/extender_reply.c \
	core/http/filter_call.c core/http/filter_call.h \
	core/http/health.c core/http/health.h \
	core/http/server.c core/http/server.h \
	core/http/tls.c core/http/tls.h

UNIT_TESTS += tests/unit/http_server

# The extender, and the parts of the engine that it stands on.
UNIT_TESTS += tests/unit/filter_call tests/unit/holds tests/unit/holds_bind tests/unit/reservation

check_PROGRAMS += tests/bench/filter
tests_bench_filter_LDADD = $(CORE_LIBS)
