libhopstitch_a_SOURCES += web/ui/assets.h
nodist_libhopstitch_a_SOURCES += web/ui/assets.c
CLEANFILES += web/ui/assets.c
EXTRA_DIST += web/ui/src web/ui/.npmrc web/ui/bundle.mjs web/ui/eslint.config.mjs web/ui/package.json \
	web/ui/package-lock.json web/ui/tsconfig.json web/ui/with-packages.sh

ui_folder = $(abs_srcdir)/web/ui
ui_inputs = $(shell find $(srcdir)/web/ui/src) $(srcdir)/web/ui/bundle.mjs $(srcdir)/web/ui/package-lock.json
# A tarball's ready-made bundle is named after its inputs, so it serves until one of them changes.
ui_bundled = web/ui/bundled-$(shell cat $(sort $(wildcard $(ui_inputs))) 2>/dev/null | sha256sum | cut -c-16).c

web/ui/assets.c: $(ui_inputs)
	$(AM_V_GEN)$(MKDIR_P) web/ui && if test -f $(srcdir)/$(ui_bundled); then cat $(srcdir)/$(ui_bundled) >$@; \
		else "$(ui_folder)/with-packages.sh" build node "$(ui_folder)/bundle.mjs" $@; fi

ui_tool = cd $(srcdir) && web/ui/with-packages.sh all web/ui/node_modules/.bin/

lint-ui:
	$(ui_tool)prettier --check --log-level warn --print-width 120 'web/ui/src/**/*.{ts,tsx,css}' 'web/ui/*.mjs' \
		'tests/**/*.ts'
	$(ui_tool)openapi-typescript web/openapi.yaml --properties-required-by-default --empty-objects-unknown \
		--output web/ui/generated/schema.d.ts >/dev/null
	$(ui_tool)tsc --noEmit --project web/ui
	$(ui_tool)eslint --max-warnings 0 --config web/ui/eslint.config.mjs web/ui tests
