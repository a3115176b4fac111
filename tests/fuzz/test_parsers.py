import pytest

from tests.fuzz.mutation import Target, attempt, fuzz
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize(("name", "inputs"), [("hddl", 500), ("expressions", 1500), ("documents", 150)])
def test_mutated_input_is_accepted_or_refused_clearly(name, inputs):
    target = TARGETS[name]()
    assert {attempt(target.run, seed) for seed in target.seeds} == {("accepted", False)}
    report = fuzz(target, 1, lambda report: report.executions < inputs)
    assert report.faults == {}
    assert 0 < report.accepted < inputs


def test_the_fuzzer_finds_a_parser_that_crashes():
    report = fuzz(Target(int, ["12"], ["x"]), 1, lambda report: report.executions < 50)
    assert [fault.split()[0] for fault in report.faults] == ["ValueError"]
