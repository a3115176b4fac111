"""A random network, with random failures and faults, for a seed."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import orjson

from cmape import assembly, catalogue
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.monitor.inventory import inventory_of
from tests.rig import HEALTHY, SERVICES, document, merged, never_works

STORM = 300.0
# The seconds between the network's own events, of each kind.
LINKS, NODES, RATES, SERVICE_FAILURES = 12, 60, 6, 15
# A link or a node fails, and is later repaired.
NETWORK_EVENTS = sum(int(STORM // period) for period in (LINKS, LINKS, NODES, NODES, RATES, SERVICE_FAILURES))

FAULTS = [
    {"kind": "refused-step", "chance": 0.08},
    {"kind": "slow-step", "chance": 0.1, "delay": "exponential(12s)"},
    {"kind": "unanswered-step", "chance": 0.02},
    {"kind": "lost-step", "chance": 0.05, "delay": "uniform(0, 3)"},
    {"kind": "partial-step", "chance": 0.04},
    {"kind": "lost-observation", "chance": 0.03},
    {"kind": "late-observation", "chance": 0.05, "delay": "exponential(3s)"},
    {"kind": "reordered-observation", "chance": 0.1, "delay": "exponential(3s)"},
    {"kind": "silent-backend", "from": 100, "until": 180},
    {"kind": "silent-object", "every": 70, "choose": {"link": "Link"}, "lasting": "uniform(5, 100)"},
    {"kind": "tampering", "every": 50, "choose": {"flow": "Flow"}, "set": {"paths": "[]"}},
    {"kind": "counters", "every": 20, "chance": 0.1},
]


@cache
def editions():
    """Configurations to reload between: the shipped files and a runbook of steps that cannot be repeated."""
    learn = {"observe": ["service.load > 70%"], "reward": "(10 if service.healthy else 0) - plan.cost", "after": 2}
    healthy = merged(HEALTHY, {"otherwise": "open_ticket(service)", "strategy": "1P2L", "learn": learn})
    wait = {"wait": "service.healthy", "within": 8, "hold": 1, "else": ["fail_over(service)", "undrain(service)"]}
    steps = ["drain(service)", "restart(service)", wait, "undrain(service)"]
    edited = merged(SERVICES, {"tasks": {"heal_gently": {"methods": {"drained": {"do": steps}}}}})
    gently = merged(healthy, {"by": "heal_gently(service)", "strategy": "plan"})
    blank = merged(healthy, {"mode": "approve", "strategy": "learn", "learn": {"options": {"discount": 0.5}}})
    variants = [
        ("auto", SERVICES, healthy),
        ("auto", SERVICES, gently),
        ("auto", edited, gently),
        ("auto", SERVICES, blank),
        ("shadow", SERVICES, healthy),
    ]
    guard = "never: all(service.drained for service in Service)"
    setups = []
    with TemporaryDirectory() as folder:
        file = Path(folder) / "all.yaml"
        # On networks this small, flows are served together only if two are enough.
        shipped = catalogue.shipped_folder("policies")
        eager = (shipped / "routing.yaml").read_text().replace("least: 8", "least: 2")
        (Path(folder) / "eager.yaml").write_text(eager)
        others = [str(shipped / "slicing.yaml"), "all.yaml"]
        for number, (mode, domain, intent) in enumerate(variants):
            config = {
                "mode": mode,
                "backend": {"scenario": "all.yaml"},
                "uses": catalogue.USUAL,
                "domains": ["all.yaml"],
                "policies": [str(shipped / "routing.yaml") if number == 3 else "eager.yaml", *others],
                "approve_within": 40,
                "retention": 200,
            }
            parts = [("Config", config), ("Domain", domain), ("Intent", intent), ("Guard", guard), ("Scenario", {})]
            file.write_bytes(b"\n---\n".join(orjson.dumps(document(kind, "services", spec)) for kind, spec in parts))
            setups.append(assembly.load(file))
    return setups


def scenario(seed):
    """One seed in four has no faults, one in four has all, and the rest have some."""
    random = Random(f"world {seed}")
    nodes = [f"n{i}" for i in range(random.randint(4, 8))]
    pairs = [(node, nodes[i - 1]) for i, node in enumerate(nodes)]
    pairs += [random.sample(nodes, 2) for _ in range(random.randint(1, 4))]
    links = [
        {
            "name": f"l{i}",
            "between": list(pair),
            "capacity": random.choice([4e8, 1e9]),
            "delay": random.randint(1, 5) / 1e3,
        }
        for i, pair in enumerate(pairs)
    ]
    flows = [
        {"name": f"f{i}", "from": a, "to": b, "rate": random.randint(2, 30) * 1e7, "priority": random.randint(0, 3)}
        for i, (a, b) in enumerate(random.sample(nodes, 2) for _ in range(random.randint(3, 6)))
    ]
    down = {"set": {"up": False}, "lasting": "uniform(0.1, 30)"}
    events = [
        {"every": LINKS, "choose": {"link": "Link"}, **down},
        {"every": NODES, "choose": {"node": "Node"}, **down},
        {"every": RATES, "choose": {"flow": "Flow"}, "where": "not flow.slice", "set": {"rate": "uniform(10M, 400M)"}},
        {"every": SERVICE_FAILURES, "choose": {"service": "Service"}, "set": {"healthy": False}},
    ]
    share = (0, 1, 0.3, 0.3)[seed % 4]
    spec = {
        "topology": {"links": links},
        "nodes": [
            {"name": n, "tier": "core" if i < 2 else "edge", "cpu": 60 if i < 2 else 30} for i, n in enumerate(nodes)
        ],
        "flows": flows,
        "objects": {"Service": {"web": {"load": 0.9}, "mail": {}}, "Node": {"n0": {"fails_over": True}}},
        "events": [{**event, "until": STORM} for event in events],
        "hidden": [{**never_works("restart"), "when": "service.load > 70%", "chance": 0.7, "until": STORM}],
        "faults": [{"until": STORM, **fault} for fault in FAULTS if random.random() < share],
    }
    return documents_in(Source(f"seed-{seed}.yaml", orjson.dumps(document("Scenario", "chaos", spec)).decode()))[0]


def setups(seed):
    """The editions on one network, which outlives the loop's crashes as a real one would."""
    backend, first = SimulatedBackend(scenario(seed), seed), editions()[0]
    declared = first.domain.facts()
    backend.declare(first.domain, first.apps, declared, {})
    inventory = inventory_of(declared)
    return [replace(setup, seed=seed, backend=backend, inventory=inventory) for setup in editions()]
