include analyze/alerts/local.mk
include analyze/calls/local.mk
include analyze/discover/local.mk
include analyze/orders/local.mk
include analyze/state/local.mk
