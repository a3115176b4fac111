"""What a user would miss if a knowledge base did not open whole, as JSON."""

from cmape.contracts import Option
from cmape.language import codec

CHOICES = [Option("heal.by_restart", 9.0), Option("heal.by_failing_over", 7.0)]


def values(learner):
    return [[estimate.value for estimate in learner.estimate([busy], CHOICES)] for busy in (False, True)]


def invoices(knowledge):
    """The closed ones, oldest first."""
    return [each | {"entries": knowledge.usage(each["tenant"], each["period"])} for each in knowledge.invoices()[::-1]]


def summary(loop):
    knowledge = loop.ledger.knowledge
    changes = [knowledge.change(change.id) for change in knowledge.changes(limit=1000)]
    return {
        "time": loop.ledger.now,
        "facts": {f"{write.type} {write.name}": write.values for write in codec.dump(loop.facts)},
        "changes": [
            " ".join([str(c.id), c.intent, *c.subject, c.status, *(o.action for w in c.waves for o in w.orders)])
            for c in changes
        ],
        "history": len(knowledge.history("Service", "web")),
        "acts": [row.act.what for row in knowledge.acts()],
        "stopped": list(loop.executor.brakes.stopped),
        "values": values(loop.planner.learners["services"]),
        "invoices": invoices(knowledge),
        "baselines": sorted(key for key in loop.ledger.memory if key.startswith("baseline/")),
    }
