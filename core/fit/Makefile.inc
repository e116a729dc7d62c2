include core/fit/filters/Makefile.inc

libcore_a_SOURCES += \
	core/fit/background.c core/fit/background.h \
	core/fit/backtrack.c \
	core/fit/budget.h \
	core/fit/cycle.c core/fit/cycle.h \
	core/fit/domains.c core/fit/domains.h \
	core/fit/fill.c core/fit/fill.h \
	core/fit/fit.h \
	core/fit/level.c \
	core/fit/misfit.c core/fit/misfit.h \
	core/fit/node_classes.c core/fit/node_classes.h \
	core/fit/packing.c core/fit/packing.h \
	core/fit/place.c \
	core/fit/placement.c \
	core/fit/pod_counts.c core/fit/pod_counts.h \
	core/fit/pod_query.c core/fit/pod_query.h \
	core/fit/prefilter.c \
	core/fit/refusal.c \
	core/fit/relations.c \
	core/fit/repair.c \
	core/fit/repeat.c \
	core/fit/resume.c \
	core/fit/room.c core/fit/room.h \
	core/fit/round_robin.c \
	core/fit/rule.c core/fit/rule.h \
	core/fit/score.c core/fit/score.h \
	core/fit/search.c core/fit/search.h \
	core/fit/selector_set.c core/fit/selector_set.h \
	core/fit/spread_domains.c core/fit/spread_domains.h \
	core/fit/status.c core/fit/status.h \
	core/fit/topology.c core/fit/topology.h \
	core/fit/verify.c

libtesting_a_SOURCES += tests/unit/fit_snapshot.c tests/unit/fit_snapshot.h \
	tests/unit/fit_topology.h

UNIT_TESTS += tests/unit/fit_cases tests/unit/fit_crowd tests/unit/fit_rules \
	tests/unit/fit_search tests/unit/fit_volumes
UNIT_TESTS += tests/unit/fit_devices tests/unit/engine_devices tests/unit/fit_expendable tests/unit/fit_nodes
UNIT_TESTS += tests/unit/fit_topology tests/unit/fit_topology_search \
	tests/unit/engine_topology tests/unit/scale_topology
tests_unit_fit_search_SOURCES = tests/unit/fit_search.c tests/unit/fit_oracle.c \
	tests/unit/fit_oracle.h

check_PROGRAMS += tests/bench/packing tests/bench/placement
check_PROGRAMS += tests/bench/devices
tests_bench_devices_LDADD = $(CORE_LIBS)
tests_bench_packing_LDADD = $(CORE_LIBS)
tests_bench_placement_LDADD = $(CORE_LIBS)
