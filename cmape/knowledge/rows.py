"""From the contracts' objects to rows, which are tuples in the order of their table's columns, and back."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from cmape.contracts import Branch, Change, Experience, Option, Order, Plan, Step, Wave
from cmape.knowledge.batch import Act, Bill, ModelVersion, SavedModel
from cmape.language.writes import Write

Row = tuple[Any, ...]

# With its own type, because what mypy infers for `map(tuple, writes)` differs from run to run.
_bare: Callable[[Row], Row] = tuple

# Two keys of four-byte letters still fit one entry of a PostgreSQL index.
_LONGEST_KEY = 200


def key(name: str) -> str:
    """A name as it is indexed: itself, or a digest of one that PostgreSQL might refuse (too long, or with a NUL)."""
    if len(name) <= _LONGEST_KEY and name.isprintable():
        return name
    # The tab is not printable, so no other name has this key.
    return "\t" + sha256(name.encode(errors="surrogatepass")).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError


def dump(value: object) -> str:
    """JSON, with named tuples as lists."""
    return orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY).decode()


def read_write(body: str) -> Write:
    return Write(*orjson.loads(body))


def change_row(change: Change) -> Row:
    body = (change.intent, change.subject, change.reason, change.by, change.decision, change.progress)
    return change.id, change.at, key(change.intent), change.status, change.ended, dump(body)


def read_change(row: Any) -> Change:
    """A change without its waves, from its row followed by the cost, score and body of its plan."""
    number, at, _, status, ended, body, cost, score, plan_body = row
    intent, subject, reason, by, decision, progress = orjson.loads(body)
    plan = Plan([]) if plan_body is None else _read_plan(cost, score, plan_body)
    return Change(number, at, intent, subject, status, plan, reason, by, ended, decision, progress)


def whole_change(change: Change) -> Row:
    """A change with its plan and waves, as one value."""
    waves = [wave_row(change.id, wave)[1:] for wave in change.waves]
    return (*change_row(change), *plan_row(change.id, change.plan)[1:]), waves


def read_whole_change(whole: Any) -> Change:
    change = read_change(whole[0])
    change.waves = [read_wave((change.id, *wave)) for wave in whole[1]]
    return change


def plan_row(change: int, plan: Plan) -> Row:
    return change, plan.cost, plan.score, dump(([*map(_bare, plan.steps)], [*map(_bare, plan.tree)], plan.choice))


def _read_plan(cost: float, score: float, body: str) -> Plan:
    steps, tree, choice = orjson.loads(body)
    return Plan([*map(Step._make, steps)], [*map(Branch._make, tree)], cost, score, choice)


def wave_row(change: int, wave: Wave) -> Row:
    return change, wave.number, wave.at, wave.deadline, dump((wave.undoes, [*map(_order, wave.orders)]))


def read_wave(row: Any) -> Wave:
    _, number, at, deadline, body = row
    undoes, orders = orjson.loads(body)
    return Wave(number, at, deadline, [*map(_read_order, orders)], undoes)


def _order(order: Order) -> Row:
    effects = [*map(_bare, order.writes)], [*map(_bare, order.inverse)], order.undo
    return order.id, order.action, order.args, *effects, order.repeatable, order.result, order.error


def _read_order(fields: list[Any]) -> Order:
    name, action, args, writes, inverse, undo, *outcome = fields
    effects = [*map(Write._make, writes)], [*map(Write._make, inverse)], Step(*undo) if undo else None
    return Order(name, action, args, *effects, *outcome)


def experience_row(item: Experience) -> Row:
    body = (item.intent, item.change, item.observation, item.option, item.next_observation, item.next_options)
    return item.id, item.at, key(item.intent), item.reward, dump(body)


def read_experience(row: Any) -> Experience:
    intent, change, observation, option, next_observation, next_options = orjson.loads(row.body)
    after = next_observation, [*map(Option._make, next_options)]
    return Experience(row.id, row.at, intent, change, observation, Option(*option), row.reward, *after)


class Lesson(NamedTuple):
    """A row of experience and the body of its change, still as text so that another process can do the parsing."""

    id: int
    at: float
    reward: float
    body: str
    change_body: str | None = None


def read_lesson(lesson: Lesson) -> tuple[Experience, dict[str, Any]]:
    """The experience, and what its decision noted for learning."""
    decision = orjson.loads(lesson.change_body)[4] if lesson.change_body else {}
    return read_experience(lesson), decision.get("learning", {})


def model_row(model: SavedModel) -> Row:
    return key(model.intent), model.upto, model.at, dump((model.intent, model.agent, model.signature)), model.data


def read_model(row: Any) -> SavedModel:
    intent, agent, signature = orjson.loads(row.body)
    return SavedModel(intent, agent, signature, row.upto, row.at, row.data)


def model_version_row(version: ModelVersion) -> Row:
    return key(version.intent), version.number, version.at, dump(version.about), version.data


def act_row(number: int, act: Act) -> Row:
    return number, act.at, dump(act[1:])


def bill_row(bill: Bill) -> Row:
    return bill.id, key(bill.tenant), key(bill.period), dump(bill.body)


def read_act(row: Any) -> Act:
    return Act(row.at, *orjson.loads(row.body))
