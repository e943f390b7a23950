include analyze/alerts/local.mk
