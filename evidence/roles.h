/* Decides which packets belong with a journey, and why. */
#pragma once

#include "evidence/locate.h"

/* A packet's role is a set of bits: those below MAX_STEPS for the steps that it carries, and these. */
enum {
    ROLE_STEPS = (1 << MAX_STEPS) - 1,
    ROLE_COUNTED = 1 << MAX_STEPS, /* without it, a packet with steps is a copy */
    ROLE_CONTEXT = 2 << MAX_STEPS, /* a TCP neighbour without which a step cannot be decoded */
    ROLE_MARGIN = 4 << MAX_STEPS,
};

/* Fills the zeroed `roles`. True if the chosen packets, decoded alone, give every located step again. */
bool roles_assign(uint32_t *roles, const struct evidence_options *options, const struct evidence_query *query,
                  const struct packet *packets, size_t count, const struct located *located);
