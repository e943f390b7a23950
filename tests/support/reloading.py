"""Changes a running Appliance's config."""

from support.programs import hopstitch


def rewrite(appliance, config):
    """`config` is as for an Appliance, whose `store` stays."""
    store = appliance.config.read_text().rpartition("\nstore: ")[2]
    appliance.config.write_text(f"{config.replace('TAP_PORT', str(appliance.tap_port))}\nstore: {store}")


def reload(appliance, config, status=0):
    rewrite(appliance, config)
    return hopstitch("reload", "-c", appliance.config, "--data-dir", appliance.data_dir, status=status)


def totals(appliance, kind, name):
    """Of one of the summary's `streams` or `paths`."""
    return next(item for item in appliance.get("summary")[kind] if item["name"] == name)


def metric(appliance, name):
    lines = appliance.request("/metrics").text.splitlines()
    return next(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name + " "))
