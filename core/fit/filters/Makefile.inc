libcore_a_SOURCES += \
	core/fit/filters/devices/allocator.c \
	core/fit/filters/devices/amounts.c \
	core/fit/filters/devices/bookings.c \
	core/fit/filters/devices/devices.c \
	core/fit/filters/devices/needs.c \
	core/fit/filters/devices/one_node.c \
	core/fit/filters/devices/one_node.h \
	core/fit/filters/devices/pods.c \
	core/fit/filters/devices/state.c \
	core/fit/filters/devices/state.h \
	core/fit/filters/filter.h \
	core/fit/filters/registry.c \
	core/fit/filters/topology/fill.c \
	core/fit/filters/topology/fill.h \
	core/fit/filters/topology/filter.c \
	core/fit/filters/topology/filter.h \
	core/fit/filters/topology/levels.c \
	core/fit/filters/topology/levels.h \
	core/fit/filters/volumes/attach_limits.c \
	core/fit/filters/volumes/attach_limits.h \
	core/fit/filters/volumes/binding.c \
	core/fit/filters/volumes/binding.h \
	core/fit/filters/volumes/storage_list.c core/fit/filters/volumes/storage_list.h \
	core/fit/filters/volumes/volumes.c
