# Every test_*.py of tests/cli, tests/live and tests/install is found by tests/run.py.
EXTRA_DIST += tests

# The Python tests find the uninstalled program in $PROVREQ, and a copy installed for them under
# $PROVREQ_PREFIX. `make check-cli ONLY=plan` runs the files whose names hold that word.
STAGE = $(abs_builddir)/stage
RUN_TESTS = PROVREQ='$(abs_builddir)/provreq' PROVREQ_PREFIX='$(STAGE)$(prefix)' \
	CC='$(CC)' CFLAGS='$(CFLAGS)' $(PYTHON) -B $(srcdir)/tests/run.py

.PHONY: check-unit check-cli check-live check-install stage

check-local: check-cli

check-unit: all $(check_LTLIBRARIES) $(check_PROGRAMS)
	@$(MAKE) $(AM_MAKEFLAGS) check-TESTS

check-cli: stage $(check_LTLIBRARIES) $(check_PROGRAMS)
	@$(RUN_TESTS) cli $(ONLY)

check-live: stage $(check_LTLIBRARIES) $(check_PROGRAMS)
	@$(RUN_TESTS) live $(ONLY)

check-install: all
	@$(RUN_TESTS) install $(ONLY)

stage: all
	@rm -rf '$(STAGE)'
	@$(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(STAGE)' >/dev/null

clean-local:
	rm -rf '$(STAGE)'

# Whole folders are listed above, and a build in the source tree leaves its own files in them.
dist-hook:
	cd '$(distdir)' && chmod -R u+w conf docs tests && find conf docs tests \
	  \( -name __pycache__ -o -name .deps -o -name .libs -o -name .dirstamp -o -name '*.l[ao]' \
	  -o -name '*.o' -o -name '*.log' -o -name '*.trs' \) -prune -exec rm -rf {} + && \
	  rm -f $(check_PROGRAMS)

.PHONY: show-lint-flags
show-lint-flags:
	@echo -std=c11 $(AM_CPPFLAGS) $(CHECK_CFLAGS) '-DPACKAGE_VERSION="0"' '-DPACKAGE_STRING="0"'
