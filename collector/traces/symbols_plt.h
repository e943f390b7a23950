/* PLT stubs have no symbols. Each is named after the relocation of the slot that it jumps through. */
#pragma once

#include <libelf.h>

#include "collector/traces/symbols.h"

/* `symbols` is sorted already, and needs sorting afterwards. */
void symbols_add_plt_stubs(struct symbols *symbols, Elf *elf);
