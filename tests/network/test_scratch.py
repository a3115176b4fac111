import subprocess
import sys

_PROGRAM = """
import contextlib, sys
from cmape.cli.main import main
sys.argv[1:] = ["--help"]
with contextlib.suppress(SystemExit):
    main()
from numba import njit

@njit(cache=True)
def answer():
    return 42

print(answer(), answer.stats.cache_path)
"""


def test_a_kernel_runs_where_numba_can_write_none_of_its_own_folders_and_nothing_is_left(tmp_path):
    """Files stand where the folders would be, since root may write to a read-only folder."""
    (tmp_path / "program.py").write_text(_PROGRAM)
    (tmp_path / "__pycache__").touch()
    (scratch := tmp_path / "tmp").mkdir()
    env = {"HOME": str(tmp_path / "program.py"), "TMPDIR": str(scratch)}
    result = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert f"42 {scratch}/cmape-kernels-" in result.stdout, result.stderr
    assert not list(scratch.iterdir())
