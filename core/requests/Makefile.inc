libcore_a_SOURCES += \
	core/requests/consumers.c core/requests/consumers.h \
	core/requests/consumption.c core/requests/consumption.h \
	core/requests/dry_runs.c core/requests/dry_runs.h \
	core/requests/grace.c core/requests/grace.h \
	core/requests/job.c core/requests/job.h \
	core/requests/kind.h \
	core/requests/ledger_sync.c core/requests/ledger_sync.h \
	core/requests/nominees.c core/requests/nominees.h \
	core/requests/provisioning_request.c \
	core/requests/queueing.c core/requests/queueing.h \
	core/requests/registry.c \
	core/requests/request.c core/requests/request.h \
	core/requests/requests.c core/requests/requests.h \
	core/requests/reservation/owner_matchers.c core/requests/reservation/owner_matchers.h \
	core/requests/reservation/owners.c core/requests/reservation/owners.h \
	core/requests/reservation/reservation.c \
	core/requests/settings.h \
	core/requests/unreadable.c core/requests/unreadable.h \
	core/requests/write.h
