import subprocess
import sys

from numba import njit

from cmape.network.compiled import step

HEAD = "from cmape.network.compiled import kernel\n"


def test_a_cached_kernel_follows_an_edit_to_one_that_it_calls_in_another_file(tmp_path):
    (tmp_path / "outer.py").write_text(f"{HEAD}from inner import value\n@kernel\ndef twice(): return 2 * value()\n")
    results = []
    for number in (1, 10):
        (tmp_path / "inner.py").write_text(f"{HEAD}@kernel\ndef value(): return {number}\n")
        command = [sys.executable, "-c", "import outer; print(outer.twice())"]
        results.append(int(subprocess.check_output(command, cwd=tmp_path)))
    assert list(tmp_path.glob("__pycache__/outer.*.nbi"))
    assert results == [2, 20]


def test_a_step_is_compiled_once_whatever_constants_it_is_given():
    double = step(lambda value: 2 * value)
    assert njit(lambda value: double(1) + double(2) + double(value))(3) == 12
    assert len(double.signatures) == 1
