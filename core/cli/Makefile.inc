libcore_a_SOURCES += \
	core/cli/check_config.c \
	core/cli/clock.c core/cli/clock.h \
	core/cli/command.c core/cli/command.h \
	core/cli/commands.h \
	core/cli/config.c core/cli/config.h \
	core/cli/config_classes.c core/cli/config_classes.h \
	core/cli/config_groups.c \
	core/cli/config_syntax.c core/cli/config_syntax.h \
	core/cli/config_timings.c core/cli/config_timings.h \
	core/cli/help.c core/cli/help.h \
	core/cli/installation.c core/cli/installation.h \
	core/cli/logging.c core/cli/logging.h \
	core/cli/section.c core/cli/section.h \
	core/cli/serve.c core/cli/serve.h core/cli/serve_reload.c

# The commands that only read.
libcore_a_SOURCES += \
	core/cli/explain.c core/cli/explanation.c core/cli/explanation.h \
	core/cli/outcome.c core/cli/outcome.h \
	core/cli/plan.c core/cli/plan_sheet.c core/cli/plan_sheet.h \
	core/cli/progress.c core/cli/progress.h \
	core/cli/report.c core/cli/report.h \
	core/cli/scene.c core/cli/scene.h \
	core/cli/simulation.c core/cli/simulation.h \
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
	  echo '#include "cli/installation.h"'; \
	  echo 'const char pr_configured_bin_dir[] = "$(bindir)";'; \
	  echo 'const char pr_configured_plugin_dir[] = "$(plugindir)";'; \
	  echo 'const char pr_default_config[] ='; \
	  $(SED) 's/[\\"]/\\&/g; s/.*/"&\\n"/' $(srcdir)/conf/defaults.conf; \
	  echo ';'; \
	} >$@.new && mv $@.new $@
