libcore_a_SOURCES += \
	core/sim/simulation.c core/sim/simulation.h \
	core/sim/store.c core/sim/store.h
