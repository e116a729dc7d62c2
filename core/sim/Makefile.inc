libcore_a_SOURCES += \
	core/sim/simulation.c core/sim/simulation.h \
	core/sim/snapshot.c core/sim/snapshot.h \
	core/sim/store.c core/sim/store.h \
	core/sim/what_if.c core/sim/what_if.h
