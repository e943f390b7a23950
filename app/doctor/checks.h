/* The checks. Each adds at least one finding, and none changes the machine or opens a port. */
#pragma once

#include "app/doctor/findings.h"
#include "app/runtime/config.h"

struct patient {
    const char *root;            /* of /sys, /proc and /dev; empty for this machine's */
    const struct config *config; /* one with no sources, if the user named none */
};

/* network.c */
void check_hugepages(const struct patient *patient, struct checkup *checkup);
void check_binding(const struct patient *patient, struct checkup *checkup);
void check_timestamps(const struct patient *patient, struct checkup *checkup);
/* The NUMA node of a source's NIC, or -1. */
int source_numa_node(const struct patient *patient, const struct source_settings *source);

/* processor.c */
void check_cores(const struct patient *patient, struct checkup *checkup);
void check_tsc(const struct patient *patient, struct checkup *checkup);
void check_clock_sync(const struct patient *patient, struct checkup *checkup);

/* storage.c */
void check_disk(const struct patient *patient, struct checkup *checkup);
void check_database(const struct patient *patient, struct checkup *checkup);
