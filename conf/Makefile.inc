EXTRA_DIST += conf docs

dist_man_MANS = docs/man/provreq.1 docs/man/provreq.conf.5
dist_pkgdata_DATA = conf/provreq.conf conf/provreq.service

zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = conf/completion/_provreq

# bash looks for a file that is named as the command.
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = conf/completion/provreq.bash
