libhopstitch_a_SOURCES += \
	collector/traces/symbol_table.h \
	collector/traces/symbols.c collector/traces/symbols.h \
	collector/traces/symbols_elf.c \
	collector/traces/symbols_plt.c collector/traces/symbols_plt.h
