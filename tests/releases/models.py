"""`python -m tests.releases.models FOLDER` records a model file of each kind from the Config in a new folder."""

import json
import sys
from pathlib import Path

from cmape.experiments.episode import play
from cmape.experiments.exercise import Exercise
from cmape.experiments.modelfile import ModelFile
from cmape.plan.models import signature_of
from tests.releases.summary import values

KINDS = [
    ("learn", "q-learning", {}),
    ("1P2L", "q-learning", {}),
    ("IXLP", "q-learning", {"discount": 0.5}),
    ("1P2L", "dqn", {"hidden": 2}),
    ("IXLP", "dqn", {"hidden": 2, "discount": 0.5}),
]

if __name__ == "__main__":
    folder, expected = Path(sys.argv[1]), {}
    for strategy, agent, options in KINDS:
        exercise = Exercise(folder / "cmape.yaml", "services", None, strategy, {"agent": agent, "options": options})
        learner, name = play(exercise, 0, 30).learner, f"{strategy}-{agent}.cmape"
        signature = signature_of(exercise.policy().intents["services"])
        (folder / name).write_bytes(ModelFile("services", strategy, signature, options, learner.dump()).encode())
        expected[name] = values(learner)
    (folder / "values.json").write_text(json.dumps(expected, indent=1) + "\n")
