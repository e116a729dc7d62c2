provreqincludedir = $(includedir)/provreq
provreqinclude_HEADERS = core/include/provreq/plugin.h

libcore_a_SOURCES += \
	core/plugin/answer.c \
	core/plugin/bookings.c \
	core/plugin/call.c core/plugin/call.h \
	core/plugin/class.c core/plugin/class.h \
	core/plugin/handles.c \
	core/plugin/host.c core/plugin/host.h \
	core/plugin/library.c core/plugin/loaded.h \
	core/plugin/nodes.c \
	core/plugin/options.c \
	core/plugin/place.c \
	core/plugin/request.c \
	core/plugin/turn.c core/plugin/turn.h
