ACLOCAL_AMFLAGS = -I build-aux/m4

plugindir = $(libdir)/provreq

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/core -I$(srcdir)/core/include $(DEPS_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNINGS)

# Everything but main(), so that the tests link the same code as the program.
noinst_LIBRARIES = libcore.a
libcore_a_SOURCES =
CORE_LIBS = libcore.a $(DEPS_LIBS) -lm
UNIT_LIBS = libtesting.a $(CORE_LIBS) $(CHECK_LIBS)

bin_PROGRAMS =
check_LIBRARIES = libtesting.a
libtesting_a_SOURCES = tests/unit/runner.c tests/unit/runner.h
check_LTLIBRARIES =
check_PROGRAMS = $(UNIT_TESTS)
UNIT_TESTS =
TESTS = $(UNIT_TESTS)
EXTRA_DIST = bootstrap
CLEANFILES =

# A unit test is one file, named as its program.
LDADD = $(UNIT_LIBS)

include core/base/Makefile.inc
include core/model/Makefile.inc
include core/cel/Makefile.inc
include core/fit/Makefile.inc
include core/ledger/Makefile.inc
include core/supply/Makefile.inc
include core/plugin/Makefile.inc
include core/queue/Makefile.inc
include core/engine/Makefile.inc
include core/requests/Makefile.inc
include core/holds/Makefile.inc
include core/os/Makefile.inc
include core/files/Makefile.inc
include core/kube/Makefile.inc
include core/http/Makefile.inc
include core/providers/Makefile.inc
include core/config/Makefile.inc
include core/sim/Makefile.inc
include core/cli/Makefile.inc
include plugins/Makefile.inc
include conf/Makefile.inc
include tests/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/bench/Makefile.inc

# The version is a compiler flag, so nothing else would rebuild the files that use it.
VERSIONED_OBJECTS = core/cli/main.o core/cli/serve/serve.o core/http/health.o core/kube/transfer.o
$(VERSIONED_OBJECTS): $(srcdir)/configure.ac
