# `make bench TRACE=FOLDER` also times `provreq plan` on the exports of tests/live/load.py,
# and replays the trace's pods.
check_PROGRAMS += tests/bench/engine
tests_bench_engine_SOURCES = tests/bench/engine.c tests/bench/rig.c tests/bench/rig.h \
	tests/bench/stopwatch.h
tests_bench_engine_LDADD = $(CORE_LIBS)

check_PROGRAMS += tests/bench/turns
tests_bench_turns_SOURCES = tests/bench/turns.c tests/bench/loop.c tests/bench/loop.h \
	tests/bench/rig.c
tests_bench_turns_LDADD = $(CORE_LIBS)

check_PROGRAMS += tests/bench/hand_overs
tests_bench_hand_overs_SOURCES = tests/bench/hand_overs.c tests/bench/loop.c tests/bench/rig.c
tests_bench_hand_overs_LDADD = $(CORE_LIBS)

check_PROGRAMS += tests/bench/replay
tests_bench_replay_SOURCES = tests/bench/replay.c tests/bench/rig.c
tests_bench_replay_LDADD = $(CORE_LIBS)

EXTRA_DIST += tests/bench/manifests.h

.PHONY: bench
bench: all tests/bench/engine tests/bench/turns tests/bench/placement tests/bench/filter \
		tests/bench/replay tests/bench/devices tests/bench/hand_overs
	@tests/bench/engine plugins/.libs && echo
	@tests/bench/turns plugins/.libs && echo
	@tests/bench/hand_overs plugins/.libs && echo
	@tests/bench/placement && echo
	@tests/bench/devices && echo
	@tests/bench/filter && echo
	@test -z "$(TRACE)" || { tests/bench/replay plugins/.libs $(TRACE) && echo; }
	@$(PYTHON) -B $(srcdir)/tests/bench/plan.py ./provreq $(TRACE)
