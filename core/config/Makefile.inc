libcore_a_SOURCES += \
	core/config/classes.c core/config/classes.h \
	core/config/config.c core/config/config.h \
	core/config/holds.c \
	core/config/installation.c core/config/installation.h \
	core/config/syntax.c core/config/syntax.h \
	core/config/timings.c core/config/timings.h
