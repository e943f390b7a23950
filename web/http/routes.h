/* Decides whether a request may be answered, and by which handler. */
#pragma once

#include "web/http/request.h"

void routes_answer(struct request *request);
