libcore_a_SOURCES += \
	core/requests/kind.h core/requests/registry.c core/requests/provisioning_request.c \
	core/requests/reservation/owner_matchers.c core/requests/reservation/owner_matchers.h \
	core/requests/reservation/owners.c core/requests/reservation/owners.h \
	core/requests/reservation/reservation.c
