/* Imports a directory's capture files as they are closed, in order of time, until SIGINT or SIGTERM. */
#pragma once

#include "app/import/import_once.h"

/* `request` has no paths. Fails only at the start, or if the directory goes. */
int follow_directory(const char *directory, const struct import_request *request, struct error *err);
