libhopstitch_a_SOURCES += web/ui/assets.h
nodist_libhopstitch_a_SOURCES += web/ui/assets.c
CLEANFILES += web/ui/assets.c
EXTRA_DIST += web/ui/src web/ui/.npmrc web/ui/bundle.mjs web/ui/eslint.config.mjs web/ui/package.json \
	web/ui/package-lock.json web/ui/tsconfig.json web/ui/with-packages.sh

ui_folder = $(abs_srcdir)/web/ui
ui_inputs = $(shell find $(srcdir)/web/ui/src) $(srcdir)/web/ui/bundle.mjs $(srcdir)/web/ui/package-lock.json

web/ui/assets.c: $(ui_inputs)
	$(AM_V_GEN)$(MKDIR_P) web/ui && "$(ui_folder)/with-packages.sh" build node "$(ui_folder)/bundle.mjs" $@

ui_tool = cd $(srcdir) && web/ui/with-packages.sh all web/ui/node_modules/.bin/

lint-ui:
	$(ui_tool)prettier --check --log-level warn --print-width 120 'web/ui/src/**/*.{ts,tsx,css}' 'web/ui/*.mjs' \
		'tests/**/*.ts'
	$(ui_tool)openapi-typescript web/openapi.yaml --properties-required-by-default --empty-objects-unknown \
		--output web/ui/generated/schema.d.ts >/dev/null
	$(ui_tool)tsc --noEmit --project web/ui
	$(ui_tool)eslint --max-warnings 0 --config web/ui/eslint.config.mjs web/ui tests
