libcore_a_SOURCES += \
	core/plugin/answer.c \
	core/plugin/call.c core/plugin/call.h \
	core/plugin/class.c core/plugin/class.h \
	core/plugin/handles.c \
	core/plugin/loaded.h \
	core/plugin/nodes.c \
	core/plugin/options.c \
	core/plugin/others.c \
	core/plugin/place.c \
	core/plugin/pods.c \
	core/plugin/request.c \
	core/plugin/turn.c core/plugin/turn.h

provreqincludedir = $(includedir)/provreq
provreqinclude_HEADERS = core/include/provreq/plugin.h

pkgconfigdir = $(libdir)/pkgconfig
nodist_pkgconfig_DATA = provreq.pc
EXTRA_DIST += core/include/provreq.pc.in
CLEANFILES += provreq.pc

# Folders are written relative to ${prefix}, so that pkg-config can follow a moved installation.
provreq.pc: core/include/provreq.pc.in Makefile
	$(AM_V_GEN)$(SED) -e 's|@includedir[@]|$(includedir)|; s|@plugindir[@]|$(plugindir)|' \
	  -e 's|=$(prefix)/|=$${prefix}/|; s|@prefix[@]|$(prefix)|; s|@VERSION[@]|$(VERSION)|' \
	  $(srcdir)/core/include/provreq.pc.in >$@.new && mv $@.new $@

UNIT_TESTS += tests/unit/plugin_class tests/unit/plugin_faults tests/unit/plugin_host

check_LTLIBRARIES += tests/plugins/puppet.la
tests_plugins_puppet_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
tests_plugins_puppet_la_LDFLAGS = $(PLUGIN_LDFLAGS)
