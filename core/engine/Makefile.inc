libcore_a_SOURCES += \
	core/engine/cache_sync.c core/engine/cache_sync.h \
	core/engine/commit.c core/engine/commit.h \
	core/engine/decide.c core/engine/decide.h \
	core/engine/engine.c core/engine/engine.h \
	core/engine/event_handlers.c core/engine/event_handlers.h \
	core/engine/expire.c core/engine/expire.h \
	core/engine/inspect.c core/engine/inspect.h \
	core/engine/internal.h \
	core/engine/loop.c \
	core/engine/observer.h \
	core/engine/refresh.c core/engine/refresh.h \
	core/engine/route.c core/engine/route.h \
	core/engine/searches.c core/engine/searches.h \
	core/engine/state.c \
	core/engine/sync_granted.c core/engine/sync_granted.h \
	core/engine/verify.c core/engine/verify.h \
	core/engine/waiting.c core/engine/waiting.h \
	core/engine/watch_events.c \
	core/engine/writes.c core/engine/writes.h

libtesting_a_SOURCES += \
	tests/unit/fleet.c tests/unit/fleet.h \
	tests/unit/fleet_network.c tests/unit/fleet_private.h \
	tests/unit/judge.c tests/unit/judge.h \
	tests/unit/traffic.c tests/unit/traffic.h \
	tests/unit/objects.c tests/unit/objects.h \
	tests/unit/rig.c tests/unit/rig.h

UNIT_TESTS += tests/unit/engine_precedence tests/unit/engine_cache_sync tests/unit/engine_permit
UNIT_TESTS += tests/unit/engine_background tests/unit/engine_requeue
UNIT_TESTS += \
	tests/unit/engine_bookings \
	tests/unit/engine_churn \
	tests/unit/engine_classes \
	tests/unit/engine_consumers \
	tests/unit/engine_faults \
	tests/unit/engine_grace \
	tests/unit/engine_reconcile \
	tests/unit/engine_property \
	tests/unit/engine_shards
