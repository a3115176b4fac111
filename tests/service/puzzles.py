"""An intent whose plan takes a long search."""

from tests.service.daemons import configure, document, write


def safe(folder, digits, copies=1):
    """The Config of safes whose code is tried digit by digit, and is the last one."""
    turn = {"params": {"safe": "Safe", "digit": "int"}, "set": {"safe.dialled": "safe.dialled * 10 + digit"}}
    pull = {"params": {"safe": "Safe"}, "when": "safe.dialled == safe.code", "set": {"safe.open": True}}
    any_digit = {"choose": {"digit": list(range(10))}, "do": ["turn(safe, digit)"]}
    tasks = {
        "dial": {"params": {"safe": "Safe"}, "methods": {"any_digit": any_digit}},
        "crack": {"params": {"safe": "Safe"}, "methods": {"try_all": {"do": [*["dial(safe)"] * digits, "pull(safe)"]}}},
    }
    types = {"Safe": {"code": "int", "dialled": "int = 0", "open": "bool = false"}}
    write(
        folder / "safe.yaml",
        document("Domain", "safes", types=types, actions={"turn": turn, "pull": pull}, tasks=tasks),
        document("Intent", "safes-open", **{"for": {"safe": "Safe"}}, ensure="safe.open", by="crack(safe)"),
    )
    objects = {"Safe": {f"vault-{n}": {"code": 10**digits - 1} for n in range(copies)}}
    return configure(folder, {"objects": objects}, domains=["safe.yaml"], policies=["safe.yaml"])
