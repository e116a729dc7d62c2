libcore_a_SOURCES += \
	core/os/clock.c core/os/clock.h \
	core/os/process.c core/os/process.h \
	core/os/text.c core/os/text.h
