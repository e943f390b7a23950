"""State providers and their rules, when the appliance's clock is set back."""

import itertools

from support import messages
from support.alerting import LIVE, firing
from support.appliance import Appliance
from support.stepped_clock import SteppedClock


def test_a_rule_on_an_attribute_goes_on(tmp_path):
    clock, numbers = SteppedClock(tmp_path), itertools.count()

    class Stepped(Appliance):
        command = property(lambda self: [*clock.prefix, *super(Stepped, self).command])

    (tmp_path / "depth.py").write_text("def on_event(event, state): state['depth'] = int(event['id'])")
    config = f"""{LIVE.replace(", filter: udp", "")}state: {{providers: {tmp_path}/depth.py}}
alerts: [{{name: deep, metric: attribute, attribute: depth, above: 10}}]"""
    with Stepped(config) as appliance:
        def until(depth, peak):
            def send_and_check():
                appliance.send(messages.tap(next(numbers), [("depth", clock.now_ns(), depth)]))
                return firing(appliance).get("deep", {}).get("peak_value") == peak

            appliance.wait_for(send_and_check, f"a peak of {peak}")

        until(20, 20)
        clock.lead_by(-3600)
        until(1, None)
        until(30, 30)
        assert int(firing(appliance)["deep"]["fired_ns"]) < clock.now_ns() + 10**9
        clock.lead_by(0)
        until(1, None)
        until(40, 40)
