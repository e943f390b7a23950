nodist_man1_MANS = hoptapd.1
completionsdir = $(datadir)/bash-completion/completions
nodist_completions_DATA = completions/hoptapd
if APPLIANCE
nodist_man1_MANS += hopstitch.1
nodist_completions_DATA += completions/hopstitch
endif
CLEANFILES += $(nodist_man1_MANS) $(nodist_completions_DATA)

hopstitch.1 hoptapd.1: %.1: %$(EXEEXT) packaging/%.1.in packaging/make-man-page.sh
	$(AM_V_GEN)$(srcdir)/packaging/make-man-page.sh ./$< $(srcdir)/packaging/$@.in $(VERSION) >$@.new && mv $@.new $@

$(nodist_completions_DATA): packaging/completion.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@

print-tarball:
	@echo $(abs_builddir)/$(distdir).tar.gz

# A tarball has every file that git tracks, listed or not, and the page already bundled, so that it needs no npm.
dist-hook: web/ui/assets.c
	cd $(srcdir) && if test -f MANIFEST; then cat MANIFEST; else git ls-files; fi >$(abspath $(distdir))/MANIFEST
	chmod -R u+w $(distdir)
	tar -C $(srcdir) -c -T $(distdir)/MANIFEST | tar -C $(distdir) -x --no-same-owner
	cp web/ui/assets.c $(distdir)/$(ui_bundled)
