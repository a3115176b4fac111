"""The competition's problems against HyperTensioN's recorded times. CMAPE_DATA names the folder that holds hddl/."""

import csv
import resource
import subprocess
import sys
import time
from pathlib import Path

from cmape.language.documents.text import Source, collector_paused
from cmape.language.hddl.files import load
from cmape.plan.htn.search import Query, search
from tests import data


def command_seconds(*args: object) -> float:
    """The CPU time of Python with these arguments."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, args)], stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@collector_paused()
def solving_seconds(domain: Path, problem: Path) -> float:
    began = time.process_time()
    search(*load(Source.read(domain), Source.read(problem)), (), Query(), 30)
    return time.process_time() - began


def main() -> None:
    folder = data.folder("hddl")
    wholes, starts, ratios = [], [], []
    for row in csv.DictReader((folder / "hypertension.csv").read_text().splitlines()):
        files, theirs = (folder / row["domain"] / "domain.hddl", folder / row["domain"] / row["problem"]), row["cpu_s"]
        ours, whole = solving_seconds(*files), command_seconds("-m", "cmape", "plan", *files, "--ipc")
        wholes.append(whole)
        starts.append(whole - ours)
        ratios += [ours / float(theirs)] * (float(theirs) > 0.5)
        peer = f"{theirs} s" if row["solved"] == "1" else "no plan in 3 s"
        print(f"{row['domain']} {row['problem']}: {ours:.3f} s, {whole:.2f} s as a command; HyperTensioN {peer}")
    print(f"the slowest command: {max(wholes):.2f} s of CPU (target 3)")
    print(f"where HyperTensioN needs over 0.5 s: at most {max(ratios):.2f} times its time (target 0.5)")
    start, bare = sorted(starts)[len(starts) // 2], command_seconds("-c", "pass")
    print(f"start-up: {start:.2f} s at the median, of which Python's own is {bare:.2f} s (target 0.25)")


if __name__ == "__main__":
    main()
