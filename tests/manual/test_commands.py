"""What the commands take care not to do."""

import os
import pty
import subprocess

import pytest
from support import frames
from support.alerting import PATH, SLOW_RULE, Webhook, journey
from support.appliance import Appliance
from support.postgres import new_database
from support.programs import BUILD, hopstitch

START = 1_780_000_000 * 10**9


@pytest.fixture
def slow_capture(tmp_path):
    packet = frames.udp(("192.0.2.1", 5000), ("192.0.2.2", 7700), journey(0, START, 250))
    return frames.write_packets(tmp_path / "slow.pcap", [(START + 10**6, packet)])


@pytest.mark.parametrize("options, told", [([], False), (["--notify"], True), (["--no-notify"], False)])
def test_a_replay_notifies_only_when_asked(slow_capture, options, told):
    with Webhook() as hook:
        config = f"{PATH}alerts: [{SLOW_RULE}]\nnotify: [{{webhook: '{hook.url}'}}]"
        with Appliance(config, replay=[slow_capture, *options]) as appliance:
            appliance.stop()
            assert appliance.database.rows("SELECT name FROM alerts") == [("slow",)]
            assert (("slow", "firing") in hook.told, bool(hook.told)) == (told, told)


def test_the_journeys_never_take_the_place_of_the_config(slow_capture, tmp_path):
    (config := tmp_path / "config.yaml").write_text(PATH)
    done = hopstitch("analyze", slow_capture, "-c", config, "--journeys", config, status=2)
    assert "would overwrite the config" in done.stderr and config.read_text() == PATH


def test_psql_gets_the_password_where_other_users_cannot_read_it(tmp_path):
    (spy := tmp_path / "psql").write_text('#!/bin/sh\necho "$*"; echo "$PGPASSWORD"; PATH=${PATH#*:}\n'
                                          'exec psql "$@" -XAtc "SHOW application_name"\n')
    spy.chmod(0o755)
    dsn = new_database().dsn + r" password=sesame sslpassword=sesame application_name='it\'s \\ me'"
    ours, theirs = pty.openpty()
    with open(ours), open(theirs) as terminal:
        words, password, name = subprocess.check_output(
            [BUILD / "hopstitch", "sql", "--dsn", dsn], stdin=terminal, text=True,
            env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}).splitlines()
    assert "sesame" not in words and (password, name) == ("sesame", r"it's \ me")
