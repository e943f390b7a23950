/* The program and the shared libraries whose functions have been traced, each with its entry in the point table. */
#pragma once

#include <stdint.h>

struct module {
    uint64_t start, size; /* of its code */
    uint32_t number;      /* 0 if the table was full */
};

/* Takes no lock. NULL for a module that has not been added. */
const struct module *hoptap_find_module_(uint64_t address);
/* Asks the dynamic linker. The thread must have a ring. NULL if the address is in no file, or there are too many. */
const struct module *hoptap_add_module_(uint64_t address);
