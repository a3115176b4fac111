"""The `backend` keys of a Config for the external backend."""

from typing import Any, Self

from pydantic import Field, model_validator

from cmape.errors import InputError
from cmape.language.documents.fields import Count, Duration, Expression, Flag, Many, Period, Spec, Word
from cmape.language.documents.servers import ServerSpec, Setting, check_names
from cmape.language.documents.text import place_of

METHODS = ("get", "post", "put", "patch", "delete")


class CallSpec(Spec):
    """An HTTP request, whose key is its method and whose value is its path; or a command to `run`."""

    get: Word | None = None
    post: Word | None = None
    put: Word | None = None
    patch: Word | None = None
    delete: Word | None = None
    server: Word | None = None
    headers: dict[Word, Word] = Field(default_factory=dict)
    body: Any = Field(None, alias="json")
    run: Any = None
    env: dict[Word, Setting] = Field(default_factory=dict)
    timeout: Period | None = None

    @property
    def kinds(self) -> tuple[str, ...]:
        return (*METHODS, "run")

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in self.kinds) != 1:
            raise InputError(f"a call has exactly one of {', '.join(self.kinds)}", self.place)
        if self.run is not None and not (
            isinstance(self.run, list) and self.run and all(isinstance(word, str) for word in self.run)
        ):
            cause = "`run` is a list of a program and its arguments, as in [systemctl, restart, web]; there is no shell"
            raise InputError(cause, place_of(self.run))
        if (self.server or self.headers) if self.run else self.env:
            raise InputError("`server` and `headers` are for a request, and `env` is for a command", self.place)
        check_names(self.headers, r"[A-Za-z0-9_.-]+", "a header")
        check_names(self.env, r"[A-Za-z_][A-Za-z0-9_]*", "an environment variable")
        return self


class CheckSpec(CallSpec):
    """A call that only reads. It is made again until it passes, for at most `within`."""

    query: Word | None = None
    field: Word | None = None
    equals: str | None = None
    within: Duration = 5.0

    @property
    def kinds(self) -> tuple[str, ...]:
        return (*METHODS, "run", "query")

    @model_validator(mode="after")
    def _comparable(self) -> Self:
        if self.field and self.equals is None:
            raise InputError("a `field` needs `equals`", self.place)
        if self.query and self.equals is not None:
            raise InputError("a query passes if it has a result; compare within it, as in `up == 1`", self.place)
        return self


class StepSpec(Spec):
    do: CallSpec
    check: CheckSpec | None = None
    undo: CallSpec | None = None


class StateSpec(Spec):
    do: CallSpec
    check: CheckSpec
    where: Expression | None = None


class InventorySpec(Spec):
    server: Word
    get: Word
    name: Many[Word] = Field(default_factory=lambda: ["name"])
    attributes: dict[Word, Word] = Field(default_factory=dict)
    items: Word = "results"
    next: Word = "next"


class JoinSpec(Spec):
    labels: dict[Word, Word]
    where: Expression | None = None


class QuerySpec(JoinSpec):
    query: Word
    server: Word = "prometheus"


class AlertSpec(JoinSpec):
    alert: Many[Word]
    firing: Flag = True


class Options(Spec):
    scenario: Word | None = Field(
        None, description="a file whose topology, flows and objects are used; its events are not played"
    )
    servers: dict[Word, ServerSpec] = Field(default_factory=dict, description="where requests may go")
    inventory: dict[Word, InventorySpec] = Field(
        default_factory=dict, description="for a type, the list from which its objects come"
    )
    queries: dict[Word, QuerySpec] = Field(
        default_factory=dict, description="for an attribute, the PromQL that measures it"
    )
    alerts: dict[Word, AlertSpec] = Field(default_factory=dict, description="for an attribute, the alerts that set it")
    actions: dict[Word, Many[StepSpec]] = Field(
        default_factory=dict, description="for an action, the calls that carry it out"
    )
    state: dict[Word, Many[StateSpec]] = Field(
        default_factory=dict, description="for a type, the calls that bring its desired state about"
    )
    query_every: Period = Field(
        10.0, description="how often the queries are asked, and a list that failed is tried again"
    )
    list_every: Period = Field(300.0, description="how often the inventory is listed")
    lag: Duration = Field(
        15.0,
        description="how long an effect takes to show in Prometheus: its scrape interval. Keep `lag + query_every +"
        " timeout` below `stale_after`",
    )
    alerts_repeat_within: Period = Field(
        5 * 3600.0, description="a little more than Alertmanager's `repeat_interval`, which is 4 hours by default"
    )
    timeout: Period = Field(10.0, description="for each call that has none of its own")
    parallel: Count = Field(8, description="how many orders, queries and checks of state run at once, each")
