import os
import subprocess
import sys
from pathlib import Path

from tests.servers import require


def test_bash_completes_commands_and_options():
    script = """
    eval "$(_CMAPE_COMPLETE=source_bash cmape)"
    ask() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cmape_completion cmape; echo "${COMPREPLY[*]}"; }
    ask cmape appr; ask cmape run --lis
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run([require("bash"), "-c", script], env=env, capture_output=True, text=True)
    assert result.stdout.splitlines() == ["approve", "--listen"], result.stderr
