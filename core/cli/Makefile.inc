libcore_a_SOURCES += \
	core/cli/check_config.c \
	core/cli/check_plugin/check_plugin.c \
	core/cli/check_plugin/child.c \
	core/cli/check_plugin/conformance.c core/cli/check_plugin/conformance.h \
	core/cli/check_plugin/objects.c \
	core/cli/check_plugin/proxy.c core/cli/check_plugin/proxy.h \
	core/cli/classes.c \
	core/cli/cleanup.c \
	core/cli/command.c core/cli/command.h \
	core/cli/commands.h \
	core/cli/explain/explain.c core/cli/explain/explain.h \
	core/cli/explain/explanation.c \
	core/cli/explain/find.c \
	core/cli/explain/owners.c core/cli/explain/owners.h \
	core/cli/explain/pods_in_the_way.c \
	core/cli/help.c \
	core/cli/logging.c core/cli/logging.h \
	core/cli/new_plugin.c \
	core/cli/plan/plan.c \
	core/cli/plan/verdicts.c core/cli/plan/verdicts.h \
	core/cli/progress.c core/cli/progress.h \
	core/cli/report.c core/cli/report.h \
	core/cli/room.c core/cli/room.h \
	core/cli/serve/reload.c \
	core/cli/serve/serve.c core/cli/serve/serve.h \
	core/cli/skeleton.h \
	core/cli/snapshot_command.c core/cli/snapshot_command.h \
	core/cli/status.c \
	core/cli/table.c core/cli/table.h

bin_PROGRAMS += provreq
provreq_SOURCES = core/cli/main.c
provreq_LDADD = $(CORE_LIBS)

UNIT_TESTS += tests/unit/command tests/unit/config

nodist_libcore_a_SOURCES = core/cli/built_in.c
CLEANFILES += core/cli/built_in.c

install-exec-hook:
	cd '$(DESTDIR)$(bindir)' && rm -f kubectl-provreq && \
	  $(LN_S) "$$(echo provreq | $(SED) '$(transform)')" kubectl-provreq

uninstall-hook:
	rm -f '$(DESTDIR)$(bindir)/kubectl-provreq'

core/cli/built_in.c: conf/defaults.conf Makefile
	$(AM_V_GEN)$(MKDIR_P) core/cli && { \
	  echo '#include "config/installation.h"'; \
	  echo 'const char pr_configured_bin_dir[] = "$(bindir)";'; \
	  echo 'const char pr_configured_plugin_dir[] = "$(plugindir)";'; \
	  echo 'const char pr_default_config[] ='; \
	  $(SED) 's/[\\"]/\\&/g; s/.*/"&\\n"/' $(srcdir)/conf/defaults.conf; \
	  echo ';'; \
	} >$@.new && mv $@.new $@
