"""A seeded mutation fuzzer. An input that ends in a new way is kept, and is mutated further."""

import re
import resource
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

from cmape.errors import InputError

# For one input, of at most MAX_LENGTH characters.
CPU_SECONDS, MEGABYTES, MAX_LENGTH = 5, 300, 200_000
MAX_MESSAGE = 1000
ODD = [
    *["", " ", "\n", "\r\n", "\t", "\0", "\ufeff", "\xa0", "\u2028", "é", "ß", "İ", "²", "٣", "😀", "\\", "#", ";"],
    *[
        "0",
        "-1",
        "1e308",
        "1e999",
        "nan",
        "inf",
        "9" * 20,
        "9" * 5000,
        "0x1f",
        "1_0",
        "x" * 5000,
        "'",
        '"',
        "%s",
        "{0}",
    ],
]
_TOKEN = re.compile(r"[\w?.-]+|\s+|.", re.DOTALL)
_GROUP = re.compile(r"\([^()]*(?:\([^()]*\)[^()]*)*\)|\[[^\[\]]*\]|\{[^{}]*\}|(?<=: ).+")


@dataclass(frozen=True)
class Target:
    """`run` may raise only `InputError`. `words` are pieces of its language."""

    run: Callable[[str], object]
    seeds: Sequence[str]
    words: Sequence[str]


@dataclass
class Report:
    """`faults` has the shortest input for each fault."""

    executions: int = 0
    accepted: int = 0
    slowest: float = 0.0
    outcomes: set[str] = field(default_factory=set)
    faults: dict[str, str] = field(default_factory=dict)


class TooSlow(BaseException):
    pass


def fuzz(target, seed, going):
    """Runs for as long as `going(report)`."""
    random, report, corpus = Random(seed), Report(), list(target.seeds)
    while going(report):
        text = random.choice(target.seeds if random.random() < 0.5 else corpus)
        for _ in range(random.choice([1, 1, 1, 2, 3])):
            text = mutated(random, text, target)[:MAX_LENGTH]
        began = time.process_time()
        outcome, fault = attempt(target.run, text)
        report.executions += 1
        report.accepted += outcome == "accepted"
        report.slowest = max(report.slowest, time.process_time() - began)
        if fault:
            report.faults[outcome] = min(report.faults.get(outcome, text), text, key=len)
        elif len(text) < 8000 and (outcome not in report.outcomes or (outcome == "accepted" and random.random() < 0.1)):
            corpus.append(text)
        report.outcomes.add(outcome)
    return report


def attempt(run, text):
    """How an input ends, and whether that is a fault."""

    def interrupt(*_):
        raise TooSlow

    peak, handler = megabytes(), signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        run(text)
        outcome, fault = "accepted", False
    except InputError as error:
        fault = not 0 < len(error.cause) <= MAX_MESSAGE
        outcome = f"{'a message too long to read' if fault else 'refused'} at {_where(error)}"
    except (Exception, TooSlow) as error:
        outcome, fault = f"{type(error).__name__} at {_where(error)}", True
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    return (f"too much memory, {outcome}", True) if megabytes() - peak > MEGABYTES else (outcome, fault)


def megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _where(error):
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return " ".join([f"{file.rpartition('/cmape/')[2]}:{line}" for file, line in frames if "/cmape/" in file][-2:])


def mutated(random, text, target):
    other = random.choice([text, random.choice(target.seeds)])
    split = random.choice([_TOKEN, _TOKEN, _GROUP, re.compile(r".*\n?"), re.compile(r"[\w?-]+")])
    start, end = random.choice([match.span() for match in split.finditer(text)] or [(0, 0)])
    piece, donor = text[start:end], random.choice(split.findall(other) or [""])
    word, times = random.choice(random.choice([target.words, target.words, ODD])), random.choice([2, 3, 30, 300, 3000])
    pieces = [donor] * 5 + [word] * 3 + ["", piece + donor, f"{piece} {word}", f"{word} {piece}", piece.upper()]
    if random.random() < 0.05:
        opening, closing = random.choice([("(", ")"), ("[", "]"), ("(not ", ")"), ("(and ", ")"), ("{a: ", "}")])
        pieces = [opening * times + piece + closing * times, f"{piece} " * times, f"{piece} {word} " * times + piece]
    return text[:start] + random.choice(pieces) + text[end:]
