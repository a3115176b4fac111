import itertools
import random
from dataclasses import replace

from cmape.knowledge.batch import Act, Batch
from cmape.language.writes import Write
from tests.knowledge.samples import change, journal


def test_every_mix_of_filters_finds_what_a_scan_finds(base, connect, database_url):
    pick = random.Random(1).choice
    # The times are out of order, as after a step of the clock.
    saved = [change(n, pick(range(10)), pick(["done", "running"]), pick("fg"), pick("ab")) for n in range(1, 60)]
    saved[7].subject = ["f", "g", "g"]
    base.save(journal(*saved))
    reader = connect(database_url)
    mixes = itertools.product([None, "a"], [None, "done"], [None, "g"], [None, 6, 99], [None, 30])
    for intent, status, subject, since, before in mixes:
        expected = [
            replace(item, waves=[])
            for item in reversed(saved)
            if intent in (None, item.intent)
            and status in (None, item.status)
            and subject in (None, *item.subject)
            and item.at >= (since or 0)
            and item.id < (before or 99)
        ]
        found = reader.changes(intent=intent, status=status, subject=subject, since=since, before=before, limit=9)
        assert found == expected[:9]


def test_history_and_acts_are_paged_from_the_newest(base):
    for at in range(5):
        writes = [(at, Write("set", kind, "x", {"n": at})) for kind in ("Flow", "Link")]
        base.save(Batch(history=writes, acts=[Act(at, "ops", "pause", "", {})]))
    first = base.history("Flow", "x", limit=3)
    pages = first + base.history("Flow", "x", before=first[-1].id)
    assert [(row.at, row.write) for row in pages] == [(n, Write("set", "Flow", "x", {"n": n})) for n in (4, 3, 2, 1, 0)]
    first = base.acts(limit=2)
    assert [row.act.at for row in first + base.acts(before=first[-1].id)] == [4, 3, 2, 1, 0]


def test_numbers_and_text_out_of_range_find_nothing_or_everything(base):
    base.save(journal(change(1)))
    assert base.change(2) is base.change(10**30) is None
    assert base.changes(limit=-1) == base.changes(before=-(10**30)) == base.changes(status="\0\ud800") == []
    assert len(base.changes(before=10**30, limit=10**30)) == 1
