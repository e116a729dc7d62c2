EXTRA_DIST += conf docs

dist_man_MANS = docs/man/provreq.1 docs/man/provreq.conf.5
dist_pkgdata_DATA = conf/provreq.conf conf/provreq.service

zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = conf/completion/_provreq

# bash looks for a file that is named as the command.
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = conf/completion/provreq.bash

DOC_PAGES = $(srcdir)/docs/*.md $(srcdir)/docs/*.svg

# The chart's links are followed, so that the installed chart stands alone.
INSTALLED_FOLDERS = deploy examples helm monitoring

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)' '$(DESTDIR)$(pkgdatadir)'
	$(INSTALL_DATA) $(DOC_PAGES) '$(DESTDIR)$(docdir)'
	for folder in $(INSTALLED_FOLDERS); do \
	  to='$(DESTDIR)$(pkgdatadir)'/$$folder; \
	  rm -rf "$$to" && cp -RL $(srcdir)/conf/$$folder "$$to" && chmod -R u=rwX,go=rX "$$to" && \
	  rm -rf "$$to/__pycache__" || exit; \
	done

uninstall-local:
	for page in $(DOC_PAGES); do rm -f '$(DESTDIR)$(docdir)'/"$${page##*/}"; done
	for folder in $(INSTALLED_FOLDERS); do rm -rf '$(DESTDIR)$(pkgdatadir)'/$$folder; done

CLEANFILES += provreq-image.tar provreq_*.deb
