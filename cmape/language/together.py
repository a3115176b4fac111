"""An intent's `together`: one table of steps for many objects that break it at once."""

from dataclasses import dataclass

from cmape.errors import InputError, unknown
from cmape.language.documents.policies import IntentSpec
from cmape.language.documents.text import place_of
from cmape.language.domain import Domain
from cmape.language.expressions.code import Expression
from cmape.language.runbook import Action


@dataclass(frozen=True)
class Together:
    """`table` is over `group`, the objects. Each of its rows is the arguments of `action`, the object first."""

    least: int
    table: Expression
    action: Action


def compile_together(domain: Domain, intent: IntentSpec) -> Together | None:
    if (spec := intent.together) is None:
        return None
    if len(intent.each) != 1:
        raise InputError("`together` needs `for` with one variable", spec.place)
    if spec.action not in domain.actions:
        raise unknown("action", spec.action, domain.actions, place_of(spec.action))
    (type,) = intent.each.values()
    action = domain.actions[spec.action]
    table = domain.scope.with_params({"group": f"list[{type}]"}).expression(spec.table)
    params = list(action.params.values())
    if not action.effect.only_desires or [*map(str, params[:1])] != [type]:
        cause = f"the action of `together` takes a {type} first, and writes only desired state"
        raise InputError(cause, place_of(spec.action))
    if table.type.kind != "list" or not table.type.item or list(table.type.item.fields.values()) != params:
        cause = f"the table needs a list of records of ({', '.join(map(str, params))}), not {table.type}"
        raise InputError(cause, place_of(spec.table))
    return Together(spec.least, table, action)
