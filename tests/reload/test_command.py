"""`hopstitch reload` and SIGHUP: what they say, what they refuse, and what they leave for a restart."""

import os
import signal

from support import messages
from support.alerting import PATH, journey
from support.analysis import T0
from support.appliance import IDLE_CONFIG, Appliance
from support.frames import udp, write_packets
from support.programs import hopstitch
from support.reloading import metric, reload, rewrite, totals

RENAMED = IDLE_CONFIG.replace("name: work", "name: toil")
FAULTS = {
    "config.yaml:": RENAMED + "alerts: [{unclosed",
    "timeout: must be a duration": RENAMED.replace("20ms", "20"),
    "missing.xml": RENAMED.replace("tap}]", "tap}, {name: venue, protocol: mdp3, schema: missing.xml}]"),
    "Nonsense": RENAMED.replace("tap}]", "tap}, {name: fix, protocol: fix}]")
    .replace("stream: app, type: end, id: id", "stream: fix, type: D, id: Nonsense"),
    "filter": RENAMED.replace("protocol: tap", "protocol: tap, filter: udp prot 1"),
    "'work'": RENAMED + "alerts: [{name: slow, path: work, metric: max, above: 1ms}]",
    "sources needs a restart": RENAMED.replace("sources: [", "sources: [{name: more, interface: lo}, "),
}


def path_names(appliance):
    return [path["name"] for path in appliance.get("config")["paths"]]


def test_a_refused_reload_names_its_cause_everywhere_and_changes_nothing():
    with Appliance(IDLE_CONFIG) as appliance:
        for number, (cause, config) in enumerate(FAULTS.items()):
            logged = len(appliance.log)
            said = reload(appliance, config, status=2)
            status = appliance.get("live")["config"]
            assert not said.stdout and "refused" in said.stderr
            assert all(cause in text for text in (said.stderr, status["error"], appliance.log[logged:])), cause
            assert status["refused"] and status["reloads"] == 0 and path_names(appliance) == ["work"]
            appliance.send(messages.tap(number, [("begin", int(status["refused"]), number)]))
        assert metric(appliance, "hopstitch_config_refused") == 1
        appliance.wait_for(lambda: totals(appliance, "paths", "work")["events"] == len(FAULTS), "every mark")

        rewrite(appliance, RENAMED)
        appliance.process.send_signal(signal.SIGHUP)
        appliance.wait_for(lambda: appliance.get("live")["config"]["reloads"], "the reload")
        assert appliance.get("live")["config"] == {"reloads": 1, "refused": None, "error": None, "needs_restart": []}
        assert path_names(appliance) == ["toil"]


def test_keys_that_need_a_restart_are_named_until_they_are_as_they_were():
    with Appliance(IDLE_CONFIG + "evidence: {size: 1GB}") as appliance:
        for _ in range(2):
            said = reload(appliance, RENAMED.replace("127.0.0.1:TAP_PORT", "127.0.0.2:TAP_PORT") + "name: other")
            assert "1 source, 1 stream, 1 path, 0 alert rules" in said.stdout
            assert "until a restart: sources name evidence" in said.stderr
            assert "until a restart: sources name evidence" in appliance.log
            assert appliance.get("live")["config"]["needs_restart"] == ["sources", "name", "evidence"]
        assert path_names(appliance) == ["toil"] and appliance.get("config")["name"] != "other"
        assert not reload(appliance, "# the same\nevidence:\n  size: 1GB\n" + RENAMED).stderr
        assert appliance.get("live")["config"]["needs_restart"] == []


def test_the_command_finds_the_appliance_of_its_config_and_no_other(tmp_path):
    with Appliance(IDLE_CONFIG) as appliance:
        text, (other, link) = appliance.config.read_text(), (tmp_path / "other.yaml", tmp_path / "link.yaml")
        other.write_text(text)
        link.symlink_to(appliance.config)
        assert "not on" in hopstitch("reload", "-c", other, status=2).stderr
        assert appliance.get("live")["config"] == {"reloads": 0, "refused": None, "error": None, "needs_restart": []}
        hopstitch("reload", "-c", link)
        hopstitch("reload", "--data-dir", appliance.data_dir)
        assert appliance.get("live")["config"]["reloads"] == 2
        assert (appliance.data_dir / "reload.sock").stat().st_mode & 0o077 == 0

        # A file that cannot be read leads to the default directory, as the service's does.
        appliance.config.write_text("{unclosed")
        (tmp_path / "hopstitch").symlink_to(appliance.data_dir)
        for home, is_found in ((tmp_path / "elsewhere", False), (tmp_path, True)):
            said = hopstitch("reload", "-c", link, status=2, env=os.environ | {"XDG_STATE_HOME": str(home)})
            assert "link.yaml:" in said.stderr and bool(appliance.get("live")["config"]["refused"]) == is_found

        appliance.config.write_text(text)
        appliance.process.kill()
        appliance.process.wait()
        assert "no appliance is running" in hopstitch("reload", "-c", link, status=2).stderr
        appliance.start()
        hopstitch("reload", "-c", link)


def test_a_replay_refuses(tmp_path):
    capture = write_packets(tmp_path / "one.pcap", [(T0, udp(("10.0.0.1", 1), ("10.0.0.2", 7700), journey(0, T0, 5)))])
    with Appliance(PATH, replay=[capture]) as appliance:
        assert "a replay keeps its config" in reload(appliance, PATH.replace("work", "toil"), status=2).stderr
        assert totals(appliance, "paths", "work")["journeys"]["complete"] == 1
