/* Sends pairs of frames, a planted delay apart, through a DPDK ring port and the live engine. */
#pragma once

#include "app/doctor/checks.h"

/* Adds its findings, and `self_test` to the report. It keeps off the cores that the patient's config names. */
void self_test_run(const struct patient *patient, struct checkup *checkup, cJSON *report);
