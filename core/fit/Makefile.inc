libcore_a_SOURCES += \
	core/fit/attach.c \
	core/fit/attach.h \
	core/fit/background.c \
	core/fit/background.h \
	core/fit/backtrack.c \
	core/fit/binding.c \
	core/fit/binding.h \
	core/fit/budget.h \
	core/fit/districts.c \
	core/fit/districts.h \
	core/fit/fill.c \
	core/fit/fill.h \
	core/fit/fit.h \
	core/fit/kin.c \
	core/fit/kin.h \
	core/fit/level.c \
	core/fit/misfit.c core/fit/misfit.h \
	core/fit/obstacle.c \
	core/fit/obstacle.h \
	core/fit/packing.c \
	core/fit/packing.h \
	core/fit/place.c \
	core/fit/refusal.c \
	core/fit/relations.c \
	core/fit/relations.h \
	core/fit/repair.c \
	core/fit/repeat.c \
	core/fit/repeat.h \
	core/fit/resume.c \
	core/fit/room.c \
	core/fit/room.h \
	core/fit/rule.c \
	core/fit/rule.h \
	core/fit/search.c \
	core/fit/search.h \
	core/fit/topology.c \
	core/fit/topology.h \
	core/fit/trial.c \
	core/fit/trial.h \
	core/fit/turns.c \
	core/fit/verify.c \
	core/fit/volumes.c \
	core/fit/volumes.h \
	core/fit/waste.c \
	core/fit/waste.h

libtesting_a_SOURCES += tests/unit/fit_scene.c tests/unit/fit_scene.h

UNIT_TESTS += tests/unit/fit_cases tests/unit/fit_crowd tests/unit/fit_rules \
	tests/unit/fit_search tests/unit/fit_volumes
UNIT_TESTS += tests/unit/fit_expendable tests/unit/fit_nodes
tests_unit_fit_search_SOURCES = tests/unit/fit_search.c tests/unit/fit_oracle.c \
	tests/unit/fit_oracle.h

check_PROGRAMS += tests/bench/packing tests/bench/placement
tests_bench_packing_LDADD = $(CORE_LIBS)
tests_bench_placement_LDADD = $(CORE_LIBS)
