import json
import pickle
from random import Random

import pytest

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.expressions.code import Scope
from cmape.language.facts import Facts
from cmape.language.reads import Selection
from cmape.language.schema import Schema
from cmape.language.types import FLOAT, INT
from cmape.language.vocabulary import Attribute, Vocabulary
from tests.language.texts import domain_of

SCHEMA = Schema(
    [
        Vocabulary(
            {
                "Host": {
                    "load": Attribute("float", default=0.0),
                    "spare": Attribute("Host | None"),
                    "jobs": Attribute("list[Job]", "derived", inverse="Job.host"),
                    "visitors": Attribute("list[Job]", "derived", inverse="Job.tour"),
                    "busy": Attribute("int", "derived", formula="sum(job.size for job in self.jobs)"),
                },
                "Job": {
                    "size": Attribute("int", default=1),
                    "note": Attribute("str", default="new"),
                    "host": Attribute("Host"),
                    "tour": Attribute("list[Host]"),
                    "avoid": Attribute("list[Host] | None"),
                },
            }
        )
    ]
)
SEEDS = range(40)


def edit(facts, random, count):
    """Random writes, creations and deletions, among few enough names that they meet."""
    for _ in range(count):
        hosts, jobs = facts["Host"].members, facts["Job"].members
        type = random.choice(["Host", "Job"]) if hosts else "Host"
        name, table = f"{type}{random.randrange(6 if type == 'Host' else 20)}", facts[type]
        if not (id := table.find(name)):
            facts.create(type, name, {"host": random.choice(hosts)} if type == "Job" else None)
        elif random.random() < 0.12:
            facts.delete(type, id)
        else:
            some = tuple(random.choices(hosts, k=random.randrange(3)))
            values = {"load": random.random(), "spare": random.choice([0, *hosts]), "size": len(jobs), "note": name}
            values |= {"host": random.choice(hosts), "tour": some, "avoid": random.choice([None, some])}
            attribute = random.choice([each for each in values if each in table.columns])
            table[attribute].write(id, values[attribute])


def picture(facts):
    return {(write.type, write.name): write.values for write in codec.dump(facts)}


def some_facts(seed):
    facts, random = Facts(SCHEMA), Random(seed)
    edit(facts, random, 60)
    facts.commit()
    return facts, random


def assert_consistent(facts):
    for column in facts.columns:
        if column.field.targets:
            held = [each if isinstance(each, tuple) else (each,) for each in column.data]
            expected = {(host, id) for id, hosts in enumerate(held) for host in hosts if host}
            assert {(host, id) for host, ids in column.index("Host").items() for id in ids} == expected
            assert all(facts["Host"].exists.data[host] and column.table.exists.data[id] for host, id in expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_rolling_back_gives_each_earlier_state_with_its_indexes(seed):
    facts, random = some_facts(seed)
    earlier = []
    for _ in range(4):
        earlier.append((facts.mark(), picture(facts)))
        edit(facts, random, 25)
        assert_consistent(facts)
    for mark, expected in reversed(earlier):
        latest = picture(facts)
        with facts.as_of(mark):
            assert picture(facts) == expected
        assert picture(facts) == latest
        facts.rollback(mark)
        assert picture(facts) == expected
        assert_consistent(facts)
    assert facts.commit() == {}


@pytest.mark.parametrize("seed", SEEDS)
def test_writes_carry_a_change_through_json_to_other_facts_and_back(seed):
    facts, random = some_facts(seed)
    copy, before = Facts(SCHEMA), picture(facts)

    def send(writes):
        assert codec.apply(copy, json.loads(json.dumps(writes))) == []
        copy.commit()
        assert_consistent(copy)
        return picture(copy)

    assert send(codec.dump(facts)) == before
    edit(facts, random, 30)
    delta = facts.commit()
    assert send(codec.writes_of(facts, delta)) == picture(facts)
    assert send(codec.writes_of(facts, delta, inverse=True)) == before


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_a_snapshot_is_an_equal_and_independent_store(seed):
    facts, random = some_facts(seed)
    snapshot, before = facts.snapshot(), picture(facts)
    edit(facts, random, 30)
    copy = Facts.from_snapshot(SCHEMA, pickle.loads(pickle.dumps(snapshot)))
    assert picture(copy) == before
    edit(copy, random, 60)
    assert_consistent(copy)
    copy.rollback(0)
    assert picture(copy) == before


@pytest.mark.parametrize(
    ("variables", "text"),
    [
        ({"job": "Job"}, "job.host.load"),
        ({"job": "Job"}, "job.host.busy"),
        ({"job": "Job"}, "job.host.spare.busy if job.host.spare else -1"),
        ({"job": "Job"}, "[other.size for host in job.tour for other in host.visitors]"),
        ({"job": "Job"}, "[host.load for host in job.avoid] if job.avoid != None else []"),
        ({"job": "Job"}, "max(job.tour + [job.host], key=lambda host: host.load).busy"),
        ({"job": "Job"}, "[each.note for each in sorted(job.host.jobs, key=lambda each: each.size)[:2]]"),
        ({"host": "Host"}, "[stop.load for job in host.jobs for stop in job.tour]"),
        ({"host": "Host"}, "[job.host.name for job in host.visitors]"),
        ({"host": "Host"}, "len([job for job in Job if job.size > 3]) + host.load"),
        ({"job": "Job", "host": "Host"}, "host in job.tour and host.busy > job.size"),
    ],
)
def test_every_binding_whose_value_changed_is_affected(variables, text):
    expression = Scope(SCHEMA).with_params(variables).expression(text)
    selection = Selection(variables, [expression.needs])
    changes = spared = 0
    for seed in SEEDS[:8]:
        facts, random = some_facts(seed)
        values = {}
        for turn in range(40):
            edit(facts, random, random.randrange(1, 4))
            affected = {selection.names(facts, each) for each in selection.affected(facts, facts.commit())}
            now = {selection.names(facts, each): expression.call(facts, *each) for each in selection.all(facts)}
            changed = {names for names in now if turn and now[names] != values.get(names, "new")}
            assert changed <= affected <= now.keys()
            values, changes, spared = now, changes + len(changed), spared + len(now) - len(affected)
    assert changes > 0
    assert spared > 0


def test_deleting_an_object_takes_a_long_chain_of_dependents_with_it():
    facts = domain_of("types: {Car: {behind: Car}}").facts(
        {"Car": {f"c{i}": {"behind": f"c{max(i - 1, 0)}"} for i in range(3000)}}
    )
    facts.delete("Car", facts["Car"].id("c1"))
    assert list(picture(facts)) == [("Car", "c0")]


def test_ids_are_reused_after_a_commit_so_the_store_does_not_grow():
    facts = Facts(SCHEMA)
    for i in range(100):
        facts.delete("Host", facts.create("Host", f"h{i}"))
        facts.commit()
    assert len(facts["Host"].names) == 2


@pytest.mark.parametrize(("type", "value"), [(INT, 2**70), (INT, "3"), (FLOAT, 10**400), (FLOAT, None), (FLOAT, [1])])
def test_json_that_does_not_fit_a_column_is_refused(type, value):
    with pytest.raises(InputError, match="is not a value of type"):
        codec.decode(Facts(SCHEMA), type, value)
