libcore_a_SOURCES += \
	core/requests/admission.c core/requests/admission.h \
	core/requests/bound_pods.c \
	core/requests/consumers.c core/requests/consumers.h \
	core/requests/consumption.c core/requests/consumption.h \
	core/requests/dry_runs.c core/requests/dry_runs.h \
	core/requests/forecast.c core/requests/forecast.h \
	core/requests/gauges.c \
	core/requests/grace.c core/requests/grace.h \
	core/requests/holding.c core/requests/holding.h \
	core/requests/job.c core/requests/job.h \
	core/requests/kept_room.c core/requests/kept_room.h \
	core/requests/kind.h \
	core/requests/ledger_sync.c core/requests/ledger_sync.h \
	core/requests/limits.c core/requests/limits.h \
	core/requests/nominees.c core/requests/nominees.h \
	core/requests/order.c core/requests/order.h \
	core/requests/outlook.c core/requests/outlook.h \
	core/requests/pod_events.c \
	core/requests/provisioning_request.c \
	core/requests/queueing.c core/requests/queueing.h \
	core/requests/quotas.c core/requests/quotas.h \
	core/requests/registry.c \
	core/requests/remarks.c \
	core/requests/request.c core/requests/request.h \
	core/requests/requests.c core/requests/requests.h \
	core/requests/reservation/owner_matchers.c core/requests/reservation/owner_matchers.h \
	core/requests/reservation/owners.c core/requests/reservation/owners.h \
	core/requests/reservation/reservation.c \
	core/requests/settings.h \
	core/requests/unbound_pods.c core/requests/unbound_pods.h \
	core/requests/unlisted_groups.c core/requests/unlisted_groups.h \
	core/requests/unreadable.c core/requests/unreadable.h \
	core/requests/write.h
