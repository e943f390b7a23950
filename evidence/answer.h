/* What a search found, as a report and a pcapng file. */
#pragma once

#include "evidence/search.h"

/* Masks the secrets in the finding's own packets, if the query wants them. */
void answer_from_finding(struct evidence_result *result, const struct evidence_query *query,
                         const struct finding *finding, const struct archive_summary *kept,
                         const struct evidence_options *options);
/* For an outcome that needed no search. */
void answer_refusal(struct evidence_result *result, enum evidence_outcome outcome, const char *message);
