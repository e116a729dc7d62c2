libcore_a_SOURCES += \
	core/model/devices/claim_specs.c \
	core/model/devices/claims.c \
	core/model/devices/classes.c \
	core/model/devices/devices.c \
	core/model/devices/devices.h \
	core/model/devices/extended_resources.c \
	core/model/devices/fields.c \
	core/model/devices/node_devices.c \
	core/model/devices/offer.c \
	core/model/devices/pod_claims.c \
	core/model/devices/pools.c \
	core/model/devices/private.h \
	core/model/devices/selectors.c \
	core/model/devices/slices.c \
	core/model/devices/taints.c
