libcore_a_SOURCES += \
	core/engine/applicants.c \
	core/engine/arrivals.c \
	core/engine/claims.c \
	core/engine/consumers.c core/engine/consumers.h \
	core/engine/consumption.c \
	core/engine/decide.c \
	core/engine/demands.c core/engine/demands.h \
	core/engine/door.c \
	core/engine/dry_runs.c core/engine/dry_runs.h \
	core/engine/engine.c core/engine/engine.h \
	core/engine/gauges.c \
	core/engine/grace.c core/engine/grace.h \
	core/engine/heap.c core/engine/heap.h \
	core/engine/holdings.c \
	core/engine/holds.c core/engine/holds.h core/engine/holds_internal.h \
	core/engine/inspect.c core/engine/inspect.h \
	core/engine/intake.c \
	core/engine/internal.h \
	core/engine/job.c \
	core/engine/keep.c \
	core/engine/life.c \
	core/engine/movers.c core/engine/movers.h \
	core/engine/newcomers.c \
	core/engine/nominees.c core/engine/nominees.h \
	core/engine/offer.c core/engine/offer.h \
	core/engine/owners.c core/engine/owners.h \
	core/engine/precedence.c core/engine/precedence.h \
	core/engine/preemption.c \
	core/engine/provisioning.c \
	core/engine/request.c core/engine/request.h \
	core/engine/reservation.c \
	core/engine/searches.c \
	core/engine/searches.h \
	core/engine/tend.c \
	core/engine/unlisted.c core/engine/unlisted.h \
	core/engine/unreadable.c core/engine/unreadable.h \
	core/engine/views.c \
	core/engine/waiting.c \
	core/engine/writes.c

libtesting_a_SOURCES += \
	tests/unit/fleet.c tests/unit/fleet.h \
	tests/unit/fleet_network.c tests/unit/fleet_private.h \
	tests/unit/judge.c tests/unit/judge.h \
	tests/unit/traffic.c tests/unit/traffic.h \
	tests/unit/objects.c tests/unit/objects.h \
	tests/unit/rig.c tests/unit/rig.h

UNIT_TESTS += tests/unit/engine_precedence tests/unit/engine_views
UNIT_TESTS += tests/unit/engine_background tests/unit/engine_waking
UNIT_TESTS += \
	tests/unit/engine_bookings \
	tests/unit/engine_churn \
	tests/unit/engine_classes \
	tests/unit/engine_consumers \
	tests/unit/engine_faults \
	tests/unit/engine_grace \
	tests/unit/engine_life \
	tests/unit/engine_property \
	tests/unit/engine_shards
