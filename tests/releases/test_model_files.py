"""Model files that a release wrote. The knowledge base holds the same signatures and dumps."""

import json
from pathlib import Path

import numpy as np
import pytest

from cmape.contracts import Option
from cmape.experiments.episode import Episode
from cmape.experiments.evaluation import trained
from cmape.experiments.exercise import Exercise
from cmape.experiments.modelfile import read_model
from tests.releases.summary import values

FILES = sorted(Path(__file__).parent.glob("*/*.cmape"))


def each_of(files):
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}/{file.stem}")


def opened(file):
    exercise, dump = trained(Exercise(file.with_name("cmape.yaml"), "services"), read_model(file))
    return Episode(exercise, 0, model=dump)


@each_of(FILES)
def test_each_model_file_still_fits_gives_the_same_values_and_goes_on_learning(file):
    episode, expected = opened(file), json.loads(file.with_name("values.json").read_text())[file.name]
    assert values(episode.learner) == pytest.approx(np.array(expected), abs=1e-3)
    before = episode.learner.dump()
    assert np.mean(episode.run(8).rewards) > 6
    assert episode.learner.dump() != before


@each_of([file for file in FILES if file.name.startswith("IXLP")])
def test_ixlp_still_knows_what_the_twin_gets_wrong(file):
    dyna, untried = opened(file).learner, [Option("heal.by_restart then.more", 9.0), Option("heal.anew", 9.0)]
    dyna.simulate([True], untried)
    with_a_restart, without = dyna.estimate([True], untried)
    assert with_a_restart.value < without.value - 1
