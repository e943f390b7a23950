libhopstitch_a_SOURCES += \
	collector/protocols/binary_field.c collector/protocols/binary_field.h \
	collector/protocols/codec.c collector/protocols/codec.h \
	collector/protocols/fix/fix.c collector/protocols/fix/fix.h \
	collector/protocols/fix/fix_cursor.c collector/protocols/fix/fix_cursor.h \
	collector/protocols/fix/fix_entries.c collector/protocols/fix/fix_entries.h \
	collector/protocols/fix/fix_frame.c collector/protocols/fix/fix_frame.h \
	collector/protocols/fix/fix_groups.c collector/protocols/fix/fix_groups.h \
	collector/protocols/fix/fix_index.c collector/protocols/fix/fix_index.h \
	collector/protocols/fix/fix_mask.c collector/protocols/fix/fix_mask.h \
	collector/protocols/fix/fix_numbers.c collector/protocols/fix/fix_numbers.h \
	collector/protocols/fix/fix_scan.h \
	collector/protocols/fix/fix_sessions.c collector/protocols/fix/fix_sessions.h \
	collector/protocols/fix/fix_standard_groups.c collector/protocols/fix/fix_standard_groups.h \
	collector/protocols/fix/fix_tags.c collector/protocols/fix/fix_tags.h \
	collector/protocols/column.c collector/protocols/column.h \
	collector/protocols/framing.c collector/protocols/framing.h \
	collector/protocols/layout.c collector/protocols/layout.h \
	collector/protocols/layout_codec.c collector/protocols/layout_codec.h \
	collector/protocols/layout_file.c \
	collector/protocols/layout_mask.c \
	collector/protocols/raw.c collector/protocols/raw.h \
	collector/protocols/sbe.h \
	collector/protocols/sbe_cursor.h \
	collector/protocols/sbe_entries.c \
	collector/protocols/sbe_schema.c \
	collector/protocols/sbe_walk.c \
	collector/protocols/showing.c collector/protocols/showing.h \
	collector/protocols/xml.c collector/protocols/xml.h

SHIPPED_LAYOUTS = \
	collector/protocols/layouts/boe.yaml \
	collector/protocols/layouts/iex.yaml \
	collector/protocols/layouts/ilink3.yaml \
	collector/protocols/layouts/itch50.yaml \
	collector/protocols/layouts/mdp3.yaml \
	collector/protocols/layouts/ouch42.yaml \
	collector/protocols/layouts/ouch50.yaml \
	collector/protocols/layouts/pitch.yaml \
	collector/protocols/layouts/sbe.yaml \
	collector/protocols/layouts/soupbintcp.yaml \
	collector/protocols/layouts/xdp.yaml

nodist_libhopstitch_a_SOURCES += shipped_layouts.c
CLEANFILES += shipped_layouts.c
EXTRA_DIST += $(SHIPPED_LAYOUTS) collector/protocols/embed-layouts.sh

shipped_layouts.c: collector/protocols/embed-layouts.sh $(SHIPPED_LAYOUTS)
	$(AM_V_GEN)$(SHELL) $^ >$@.new && mv $@.new $@

check_PROGRAMS += tests/unit/codec_mutation tests/unit/fix tests/unit/sbe_entries
tests_unit_codec_mutation_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_DIR='"$(abs_srcdir)"'
EXTRA_DIST += examples/layouts tests/protocols/orders.xml
