# A plugin sees the public header alone. -rpath makes libtool build a shared object.
PLUGIN_CPPFLAGS = -I$(srcdir)/core/include
PLUGIN_LDFLAGS = -module -avoid-version -shared -rpath $(plugindir)
PLUGIN_COMMON = plugins/common/policy.c plugins/common/policy.h

noinst_LTLIBRARIES = plugins/check-capacity.la plugins/atomic-scale-up.la plugins/best-effort.la

plugins_check_capacity_la_SOURCES = plugins/check-capacity/check-capacity.c $(PLUGIN_COMMON)
plugins_check_capacity_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_check_capacity_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugins_atomic_scale_up_la_SOURCES = plugins/atomic-scale-up/atomic-scale-up.c $(PLUGIN_COMMON)
plugins_atomic_scale_up_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_atomic_scale_up_la_LDFLAGS = $(PLUGIN_LDFLAGS)

plugins_best_effort_la_SOURCES = plugins/best-effort/best-effort.c $(PLUGIN_COMMON)
plugins_best_effort_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_best_effort_la_LDFLAGS = $(PLUGIN_LDFLAGS)

# Installed as plain files, since nothing reads a .la file.
plugin_SCRIPTS = \
	plugins/.libs/check-capacity.so \
	plugins/.libs/atomic-scale-up.so \
	plugins/.libs/best-effort.so
$(plugin_SCRIPTS): $(noinst_LTLIBRARIES)
	@:

# Each class's page and tests. tests/run.py runs the tests with those of tests/cli.
nobase_dist_doc_DATA = \
	plugins/atomic-scale-up/README.md \
	plugins/best-effort/README.md \
	plugins/check-capacity/README.md
EXTRA_DIST += \
	plugins/atomic-scale-up/test_plugin_atomic_scale_up.py \
	plugins/best-effort/test_plugin_best_effort.py \
	plugins/check-capacity/test_plugin_check_capacity.py \
	plugins/common/test_plugin_common.py

# The examples are built by their readers, and by the tests, against the installed header.
exampledir = $(docdir)/plugin-examples
dist_example_DATA = \
	plugins/examples/approval.c \
	plugins/examples/gpu-budget.c \
	plugins/examples/time-window.c

SKELETON = \
	plugins/skeleton/plugin.c \
	plugins/skeleton/plugin.mk \
	plugins/skeleton/provreq.conf \
	plugins/skeleton/test.yaml
EXTRA_DIST += $(SKELETON)
nodist_libcore_a_SOURCES += core/cli/skeleton.c
CLEANFILES += core/cli/skeleton.c

core/cli/skeleton.c: $(SKELETON) Makefile
	$(AM_V_GEN)$(MKDIR_P) core/cli && { \
	  echo '#include "cli/skeleton.h"'; \
	  echo 'const char pr_configured_include_dir[] = "$(includedir)";'; \
	  for file in $(SKELETON); do \
	    echo "const char *const pr_skeleton_`basename $$file | tr . _`[] = {"; \
	    $(SED) 's/[\\"?]/\\&/g; s/.*/"&\\n",/' $(srcdir)/$$file || exit; \
	    echo '0 };'; \
	  done; \
	} >$@.new && mv $@.new $@
