/* How one attempt to reach a target ended. */
#pragma once

enum outcome {
    OUTCOME_DELIVERED,
    OUTCOME_FAILED,  /* a later attempt may work */
    OUTCOME_REFUSED, /* the same message would be refused again */
};
