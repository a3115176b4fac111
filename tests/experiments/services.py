"""The services example, in a folder where a test may edit it."""

import shutil

from cmape.experiments.exercise import Exercise
from tests.cli.terminal import EXAMPLES, edit

INTENT = "services-healthy"
GUARD = """
---
apiVersion: cmape/v1
kind: Guard
metadata: {name: no-tickets}
spec: {for: {service: Service}, never: service.tickets > 0}
"""


def services(folder, hours=8):
    """The Config's path."""
    shutil.copytree(EXAMPLES / "services", folder, dirs_exist_ok=True)
    edit(folder / "scenario.yaml", "duration: 24h", f"duration: {hours}h")
    edit(folder / "cmape.yaml", "mode: auto", "mode: auto\n  reconcile_every: 1d")
    return folder / "cmape.yaml"


def exercise(folder, hours=8, **how):
    return Exercise(services(folder, hours), INTENT, **how)


def forbid_failing_over(folder):
    """Failing over opens a ticket, which a guard forbids."""
    edit(folder / "domain.yaml", "      cost: 3", "        service.tickets: service.tickets + 1\n      cost: 3")
    with (folder / "policy.yaml").open("a") as policy:
        policy.write(GUARD)
