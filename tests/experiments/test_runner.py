import os

import pytest

from cmape.errors import InputError
from cmape.experiments.runner import Runner

RAN = []


def read(path, seed):
    RAN.append(seed)
    return f"{path.read_text()}{seed}"


def refuse(seed):
    raise InputError(f"no {seed}")


def where(seed):
    return seed, os.getpid()


@pytest.fixture
def resumed(tmp_path):
    """Runs jobs as a new command would, and gives their results and the seeds that really ran."""

    def run(jobs, inputs=()):
        RAN.clear()
        return Runner(1, folder=tmp_path / "out", inputs=inputs).map(read, jobs), RAN

    (tmp_path / "a").write_text("a")
    return run


def test_jobs_run_in_other_processes_and_come_back_in_order_or_with_their_error():
    seeds, processes = zip(*Runner(2).map(where, [(seed,) for seed in range(9)]), strict=True)
    assert seeds == tuple(range(9))
    assert os.getpid() not in processes
    with pytest.raises(InputError, match="no 1"):
        Runner(2).map(refuse, [(1,), (1,)])


def test_only_what_is_missing_runs_again(tmp_path, resumed):
    file = tmp_path / "a"
    resumed([(file, 1), (file, 2)])
    assert resumed([(file, 3), (file, 2), (file, 1)]) == (["a3", "a2", "a1"], [3])


def test_a_result_from_other_files_is_never_used(tmp_path, resumed):
    file, folder = tmp_path / "a", tmp_path / "inputs"
    folder.mkdir()
    resumed([(file, 1)], [folder])
    file.write_text("bb")
    assert resumed([(file, 1)], [folder]) == (["bb1"], [1])
    (folder / "new.yaml").touch()
    assert resumed([(file, 1)], [folder]) == (["bb1"], [1])


def test_a_result_that_was_cut_short_is_made_again(tmp_path, resumed):
    resumed([(tmp_path / "a", 1)])
    (kept,) = (tmp_path / "out" / ".unfinished").iterdir()
    kept.write_bytes(kept.read_bytes()[:-3])
    assert resumed([(tmp_path / "a", 1)]) == (["a1"], [1])
