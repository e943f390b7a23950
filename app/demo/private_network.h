/* A network namespace with nothing in it but a loopback interface. Where it can, it does without root. */
#pragma once

#include "base/error.h"

/* Tries it in a child process, and so changes nothing. */
int private_network_check(struct error *err);
/* Moves this process, which must have one thread, and all children that it starts from now on. */
int private_network_enter(struct error *err);
