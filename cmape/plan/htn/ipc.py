"""A plan in the format of the 2020 International Planning Competition."""

from collections.abc import Iterator

from cmape.contracts import Plan


def ipc_lines(plan: Plan) -> Iterator[str]:
    """Each line of the tree has its position as its id."""
    roots: list[str] = []
    tasks: list[list[str]] = []
    around = [roots]
    yield "==>"
    for id, (depth, name, args, method) in enumerate(plan.tree):
        words = [str(id), name, *args]
        around[depth].append(words[0])
        if method is None:
            yield " ".join(words)
        else:
            tasks.append([*words, "->", method])
            around[depth + 1 :] = tasks[-1:]
    yield " ".join(["root", *roots])
    yield from map(" ".join, tasks)
    yield "<=="
