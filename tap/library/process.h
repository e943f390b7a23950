/* The process's ring file, and the lending of its rings to threads. */
#pragma once

#include "tap/ring_file.h"

struct ring_loan {
    struct ring_file_header *file; /* with no ring, only for counting drops; NULL if the tap is off */
    struct ring_control *ring;
    bool used_before;
};

/* Creates the file on first use. The ring goes back when the thread exits. Returns 0 or a negative errno. */
int hoptap_borrow_ring_(const struct ring_owner *owner, struct ring_loan *loan);

/* From writer.c: the calling thread lets go of its ring, and will ask again if it marks again. */
void hoptap_forget_ring_(void);
