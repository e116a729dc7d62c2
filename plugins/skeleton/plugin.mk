PROVREQ ?= provreq
CFLAGS ?= -O2 -g -Wall -Wextra

# Where pkg-config does not know provreq, use the installation that wrote this file.
PROVREQ_CFLAGS := $(shell pkg-config --cflags provreq 2>/dev/null || echo "-I'@INCLUDE_DIR@'")
PLUGIN_DIR ?= $(shell pkg-config --variable=plugindir provreq 2>/dev/null || echo '@PLUGIN_DIR@')

@NAME@.so: @NAME@.c
	$(CC) -shared -fPIC $(PROVREQ_CFLAGS) $(CPPFLAGS) $(CFLAGS) $< -o $@ $(LDFLAGS) $(LDLIBS)

check: @NAME@.so
	$(PROVREQ) check-plugin -c provreq.conf @NAME@.so
	$(PROVREQ) plan -c provreq.conf test.yaml

install: @NAME@.so
	install -D -m 755 @NAME@.so '$(DESTDIR)$(PLUGIN_DIR)/@NAME@.so'

clean:
	rm -f @NAME@.so

.PHONY: check install clean
