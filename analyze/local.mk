include analyze/alerts/local.mk
include analyze/calls/local.mk
include analyze/discover/local.mk
