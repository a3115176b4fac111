"""Follows the tutorials: writes their listings, runs their commands, and compares what they print."""

import re
import shlex
from functools import partial

import pytest

from tests.cli.terminal import ROOT, cmape, edit
from tests.service.daemons import daemons  # noqa: F401


def shape(text):
    """Without the times, which differ from run to run."""
    return re.sub(r" +", " ", re.sub(r"\d+\.\d{3} s|\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\S*", "TIME", text)).strip()


def prints(command, expected):
    """A line of `...` stands for any lines."""
    run = cmape(*shlex.split(command))
    print(f"$ cmape {command}\n{run.err}{run.out}")
    return re.fullmatch(
        ".*".join(re.escape(shape(part)) for part in re.split(r"(?m)^\.\.\.$", expected)),
        shape(run.err + run.out),
        re.DOTALL,
    )


@pytest.mark.parametrize("page", ["tutorial.md", "your-network.md"])
def test_a_tutorial_works_as_it_is_written(page, tmp_path, monkeypatch, daemons):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    daemon = None
    for kind, text in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8")):
        if kind in ("yaml", "csv"):
            name, continued = re.match(r"# ([\w./]+)(, continued)?\n", text).groups()
            with open(name, "a" if continued else "w", encoding="utf-8") as file:
                file.write(text)
        elif kind == "diff":
            name, old, new = re.fullmatch(r"# (.+)\n-(.+)\n\+(.+)\n", text).groups()
            edit(tmp_path / name, old, new)
        elif kind == "sh":
            daemon = daemons(re.fullmatch(r"cmape run (\S+)\n", text)[1], state=None)
        else:
            for session in text.split("$ cmape ")[1:]:
                matches = partial(prints, *session.split("\n", 1))
                only_reads = session.startswith(("history", "status", "explain"))
                assert daemon.wait_for(matches) if daemon and only_reads else matches()
    assert daemon.stop() == 0
