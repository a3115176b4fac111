"""Loops that have recorded something, and ways to replay it."""

import math

from cmape.experiments.replay.jobs import Replay, explained, incident_asked
from tests.rig import HEALTHY, SERVICES, Rig, fails, merged, never_works

LEARN = {"observe": ["service.load > 50%"], "reward": "(10 if service.healthy else 0) - plan.cost", "explore": 0.5}


def healing(folder, intent="{}", scenario=None, **more):
    return Rig(folder, scenario or fails("db"), SERVICES, {"healthy": merged(HEALTHY, intent)}, **more)


def learning(folder, strategy, agent="q-learning", **more):
    """Two services fail again and again, and a restart works only now and then."""
    events = [
        {"every": 60, "for": {"service": "Service"}, "set": {"healthy": False}},
        {"every": 170, "for": {"service": "Service"}, "set": {"load": "1 - service.load"}},
    ]
    scenario = {"objects": {"Service": {"db": {}, "web": {}}}, "events": events}
    scenario["hidden"] = [never_works("restart") | {"chance": 0.6}]
    return healing(folder, {"strategy": strategy, "learn": LEARN | {"agent": agent}}, scenario, **more)


def replay(rig, change=None, since=None, until=math.inf, test=False, **edited):
    """With the rig's files as they are after the edits, which its own loop never sees."""
    if edited:
        rig.files |= edited
        rig._load()
    span = (None, None) if change else (since or 0.0, until)
    return Replay(incident_asked(rig.knowledge, change, *span, test), rig.folder / "all.yaml", False, test).run()


def explain(rig, change, quick=False):
    return explained(rig.knowledge, rig.knowledge.change(change), None if quick else lambda job: job.run())
