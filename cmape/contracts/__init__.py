"""What the stages hand to each other, and what apps, backends and learners implement.

Everything here names objects, never their ids, so it can be stored and outlives a restart.
"""

from cmape.contracts.apps import App, Clerk, Gauge, GaugeValues, Model
from cmape.contracts.backends import Backend, Observation, Outcome, Report, Start
from cmape.contracts.changes import (
    OPEN,
    Branch,
    Change,
    Order,
    Plan,
    Progress,
    Result,
    Status,
    Step,
    Wave,
    objects_written,
)
from cmape.contracts.decisions import Candidate, Setback, Violation, choice_of
from cmape.contracts.learners import Estimate, Experience, Learner, Option

__all__ = [
    "OPEN",
    "App",
    "Backend",
    "Branch",
    "Candidate",
    "Change",
    "Clerk",
    "Estimate",
    "Experience",
    "Gauge",
    "GaugeValues",
    "Learner",
    "Model",
    "Observation",
    "Option",
    "Order",
    "Outcome",
    "Plan",
    "Progress",
    "Report",
    "Result",
    "Setback",
    "Start",
    "Status",
    "Step",
    "Violation",
    "Wave",
    "choice_of",
    "objects_written",
]
