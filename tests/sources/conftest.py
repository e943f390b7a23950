import json

import pytest
from support.programs import hopstitch


@pytest.fixture
def raw_config(tmp_path):
    """Writes a config of `raw` streams, each given by its further keys."""
    def write(*streams):
        named = [{"name": f"s{number}", "protocol": "raw", **keys} for number, keys in enumerate(streams or [{}])]
        (tmp_path / "raw.yaml").write_text(json.dumps({"streams": named}))
        return tmp_path / "raw.yaml"
    return write


@pytest.fixture
def decode(raw_config):
    """The fields and time of each packet that one `raw` stream takes and can time."""
    def run(*paths, stdin=None, **keys):
        done = hopstitch("decode", *paths, "-c", raw_config(keys), "--json", stdin=stdin)
        lines = map(json.loads, done.stdout.splitlines())
        return [{"time": int(line["time"]), **line["fields"]} for line in lines if line["time"] is not None]
    return run


@pytest.fixture
def summary(raw_config):
    return lambda *paths, **keys: json.loads(hopstitch("analyze", *paths, "-c", raw_config(keys), "--json").stdout)
