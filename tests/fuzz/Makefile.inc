# A fuzz target is tests/fuzz/NAME.c, with its first inputs in tests/fuzz/seeds/NAME/.
# `make fuzz FUZZ_TARGETS=yaml FUZZ_SECONDS=600` runs one for longer. An input that fails is left
# in fuzz/, and `fuzz/NAME FILE` runs it again.
FUZZ_TARGETS =
FUZZ_TARGETS += cel
FUZZ_TARGETS += filter_call
FUZZ_TARGETS += json
FUZZ_TARGETS += manifest
FUZZ_TARGETS += quantity
FUZZ_TARGETS += record
FUZZ_TARGETS += times
FUZZ_TARGETS += watch_stream
FUZZ_TARGETS += wire
FUZZ_TARGETS += yaml

FUZZ_SECONDS = 5
FUZZ_CC = clang
FUZZ_CFLAGS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

# The core once more, with coverage for the fuzzer to steer by.
EXTRA_LIBRARIES = libfuzz.a
libfuzz_a_SOURCES = $(libcore_a_SOURCES)
libfuzz_a_CFLAGS = -std=c11 -pthread -fsanitize=fuzzer-no-link
CLEANFILES += libfuzz.a

.PHONY: fuzz clean-fuzz

fuzz:
	@$(MAKE) $(AM_MAKEFLAGS) CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' libfuzz.a
	@set -e; for name in $(FUZZ_TARGETS); do \
	  $(MKDIR_P) fuzz/$$name-corpus; \
	  $(FUZZ_CC) -std=c11 -pthread $(AM_CPPFLAGS) $(CPPFLAGS) $(FUZZ_CFLAGS) -fsanitize=fuzzer \
	    -o fuzz/$$name $(srcdir)/tests/fuzz/$$name.c libfuzz.a $(DEPS_LIBS) $(LIBS) -lm; \
	  fuzz/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=30 -artifact_prefix=fuzz/$$name- \
	    fuzz/$$name-corpus $(srcdir)/tests/fuzz/seeds/$$name >fuzz/$$name.log 2>&1 || \
	    { tail -n 80 fuzz/$$name.log; echo "FAIL: fuzz $$name"; exit 1; }; \
	  echo "PASS: fuzz $$name ($$(tail -n 1 fuzz/$$name.log))"; \
	done

mostlyclean-local: clean-fuzz
clean-fuzz:
	rm -rf fuzz
