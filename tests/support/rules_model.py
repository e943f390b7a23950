"""The rules of correlation by brute force, for one path, with every event known in advance."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Leg:
    id: str
    given: int
    start: int
    times: dict
    children: list = field(default_factory=list)


def choose(legs, time, ident, timeout):
    near = [leg for leg in legs if leg.id == ident and abs(time - leg.start) <= timeout]
    before = [leg for leg in near if leg.given <= time]
    return max(before, key=lambda leg: leg.given) if before else min(near, key=lambda leg: leg.given, default=None)


def last_before(legs, time, ident, timeout):
    leg = max((leg for leg in legs if leg.id == ident and leg.given <= time), key=lambda leg: leg.given, default=None)
    return leg if leg and time - leg.start <= timeout else None


def correlate(steps, events, timeout):
    """`events` has a list of (time, id, link) for each step. Returns the first legs, and counts of the strays,
    with each step's orphans under its name."""
    counts = Counter()
    legs = roots = [Leg(ident, time, time, {0: time}) for time, ident, _ in sorted(events[0])]
    if steps[0].get("becomes"):
        for root, (time, _, link) in zip(roots, sorted(events[0])):
            root.children.append(Leg(link, time, time, {}))
        legs = [root.children[0] for root in roots]
    for index, step in enumerate(steps[1:], 1):
        made = []
        for time, ident, link in sorted(events[index]):
            leg = (last_before if step.get("match") else choose)(legs, time, ident, timeout)
            if not leg:
                counts["orphans"] += 1
                counts[step["name"]] += 1
            elif step.get("match"):
                made.append(Leg(link if step.get("becomes") else ident, time, leg.start, {index: time}))
                leg.children.append(made[-1])
            elif not step.get("becomes"):
                counts["duplicates"] += index in leg.times
                leg.times.setdefault(index, time)
            elif any(child.id == link or not step.get("fanout") for child in leg.children):
                counts["duplicates"] += 1
            else:
                made.append(Leg(link, time, leg.start, {index: time}))
                leg.children.append(made[-1])
        legs = made if step.get("becomes") or step.get("match") else legs
    return roots, counts


def branches(leg, times=None):
    times = {**(times or {}), **leg.times}
    return [found for child in leg.children for found in branches(child, times)] or [times]


def status(steps, times):
    last = max(times)
    if last == len(steps) - 1:
        return "complete" if len(times) == len(steps) else "partial"
    return "filtered" if steps[last + 1].get("selective") or steps[last + 1].get("match") else "lost"
