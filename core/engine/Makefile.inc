libcore_a_SOURCES += \
	core/engine/cache_sync.c \
	core/engine/commit.c \
	core/engine/consumers.c core/engine/consumers.h \
	core/engine/consumption.c \
	core/engine/decide.c \
	core/engine/dry_runs.c core/engine/dry_runs.h \
	core/engine/engine.c core/engine/engine.h \
	core/engine/event_handlers.c \
	core/engine/grace.c core/engine/grace.h \
	core/engine/inspect.c core/engine/inspect.h \
	core/engine/internal.h \
	core/engine/job.c \
	core/engine/ledger_sync.c \
	core/engine/metrics.c \
	core/engine/nominees.c core/engine/nominees.h \
	core/engine/observer.c \
	core/engine/observer.h \
	core/engine/queueing.c \
	core/engine/queueing.h \
	core/engine/reconcile.c \
	core/engine/request.c core/engine/request.h \
	core/engine/searches.c core/engine/searches.h \
	core/engine/sync_granted.c \
	core/engine/unlisted.c core/engine/unlisted.h \
	core/engine/unreadable.c core/engine/unreadable.h \
	core/engine/writes.c

libtesting_a_SOURCES += \
	tests/unit/fleet.c tests/unit/fleet.h \
	tests/unit/fleet_network.c tests/unit/fleet_private.h \
	tests/unit/judge.c tests/unit/judge.h \
	tests/unit/traffic.c tests/unit/traffic.h \
	tests/unit/objects.c tests/unit/objects.h \
	tests/unit/rig.c tests/unit/rig.h

UNIT_TESTS += tests/unit/engine_precedence tests/unit/engine_cache_sync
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
