import os
import subprocess
import sys

import pytest

KERNELS = """
import os
from cmape.network.compiled import kernel

@kernel
def one(): return 1
@kernel
def two(): return 2
def first(): one()
def second():
    with open("calls", "a") as calls:
        print(two(), sum(two.stats.cache_misses.values()), file=calls)
"""
PROGRAM = "import kernels, cmape.warming; cmape.warming.together(kernels.first, kernels.second, lambda: print('too'))"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core gets no helpers")
def test_a_helper_compiles_the_later_kernels_the_first_time_and_none_starts_again(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    paths = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    for _ in range(2):
        said = subprocess.check_output(
            [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}
        )
        assert said == b"too\n"
    assert (tmp_path / "calls").read_text().splitlines() == ["2 1", "2 0", "2 0"]
