libcore_a_SOURCES += \
	core/config/classes.c \
	core/config/config.c core/config/config.h \
	core/config/installation.c core/config/installation.h \
	core/config/sections.h \
	core/config/syntax.c core/config/syntax.h \
	core/config/timings.c
