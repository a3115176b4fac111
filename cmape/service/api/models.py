"""The model registry: versions and their evaluations, candidates, rollback, and falling back to the planner."""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import Base64Bytes, Field, StrictFloat, StrictInt

from cmape.errors import InputError, unknown
from cmape.experiments.modelfile import ModelFile, decode
from cmape.knowledge.batch import ModelVersion
from cmape.language.policy import Intent
from cmape.loop import Loop
from cmape.plan.models import misfit, signature_of
from cmape.plan.registry import PROVEN
from cmape.service.api.wire import Body, Page, Remark, reply, who
from cmape.service.assessment import Scores
from cmape.service.driver import Driver
from cmape.service.trainer import loaded

_PATH = "/api/v1/models/{name:path}"
_Rewards = Annotated[list[Annotated[StrictFloat, Field(ge=-1e15, le=1e15)]], Field(max_length=10_000)]


class Simulated(Body):
    """The mean reward for a decision on each of the same seeds. The incumbent was the model grown from `serving`."""

    serving: StrictInt
    candidate: _Rewards
    incumbent: _Rewards
    planner: _Rewards


class Candidate(Body):
    """`file` is what `cmape train` wrote, in Base64. Without `simulated`, it is judged on stored experience."""

    file: Base64Bytes
    simulated: Simulated | None = None


class Rollback(Body):
    version: StrictInt | None = None


class FallBack(Body):
    reason: Remark = ""


def _intent(driver: Driver, name: str) -> Intent:
    learning = {str(known): intent for known, intent in driver.setup.policy.intents.items() if intent.learning}
    if name not in learning:
        exists = name in driver.setup.policy.intents
        raise HTTPException(404, f"{name} has no learner" if exists else str(unknown("intent", name, learning)))
    return learning[name]


def _state(driver: Driver, loop: Loop, name: str) -> dict[str, Any]:
    intent, models = _intent(driver, name), loop.planner.rewards.models
    assert intent.learning is not None
    return {
        "intent": name,
        "strategy": intent.spec.strategy,
        "agent": intent.learning.spec.agent,
        "serving": models.registries[name].standing.serving,
        "rollback_to": models.registries[name].earlier(),
        "fallback": models.watches[name].record.fallen,
        "training": driver.trainer.busy_with == name,
        "last_candidate": driver.trainer.outcomes.get(name),
    }


async def _whole(driver: Driver, state: dict[str, Any]) -> dict[str, Any]:
    versions = await asyncio.to_thread(driver.knowledge.model_versions, state["intent"])
    return state | {"versions": [{"version": each.number, "at": each.at, **each.about} for each in versions]}


async def _version(driver: Driver, name: str, number: int) -> ModelVersion:
    if found := await asyncio.to_thread(driver.knowledge.model_version, name, number):
        return found
    raise HTTPException(404, f"{name} has no version {number}")


def _check_fit(what: str, signature: str, intent: Intent) -> None:
    if why := misfit(signature, intent):
        raise InputError(f"{what} does not fit {intent.name}: {why}")


def add_routes(api: APIRouter, driver: Driver) -> None:
    async def after(name: str, act: Callable[[Loop], object] = lambda _: None, status: int = 200) -> Response:
        def serve(loop: Loop) -> dict[str, Any]:
            _intent(driver, name)
            act(loop)
            return _state(driver, loop, name)

        return reply(await _whole(driver, await driver.desk.ask(serve)), status)

    @api.get("/api/v1/models", response_model=Page)
    async def list_models() -> Response:
        states = await driver.desk.ask(lambda loop: [_state(driver, loop, name) for name in loop.planner.learners])
        return reply({"items": [await _whole(driver, state) for state in states], "next": None})

    @api.get(f"{_PATH}/file")
    async def export_model(name: str, version: Annotated[int | None, Query(ge=1)] = None) -> Response:
        """A version as a file in Base64; by default, the model in service as it is now."""

        def live(loop: Loop) -> tuple[Intent, int, bytes]:
            intent, models = _intent(driver, name), loop.planner.rewards.models
            return intent, models.registries[name].standing.serving, b"" if version else models.learners[name].dump()

        intent, serving, data = await driver.desk.ask(live)
        assert intent.learning is not None
        if version:
            found = await _version(driver, name, version)
            _check_fit(f"version {version}", found.about["signature"], intent)
            if not (data := found.data):
                raise InputError(f"version {version} was rejected, and only its evaluation is kept")
        file = ModelFile(name, intent.spec.strategy, signature_of(intent), intent.learning.spec.options, data)
        return reply({"serving": serving, "file": b64encode(file.encode()).decode()})

    @api.get(_PATH)
    async def get_model(name: str) -> Response:
        return await after(name)

    @api.post(f"{_PATH}/versions", status_code=202)
    async def add_model(name: str, body: Candidate, request: Request) -> Response:
        """Has a model judged, and promoted if it is shown to be better. `training` is true until then."""
        model, given = await asyncio.to_thread(decode, body.file, "the file"), body.simulated
        scores = Scores(given.candidate, given.incumbent, given.planner) if given else None
        if scores and len(set(map(len, scores))) > 1:
            raise InputError("simulated: each list needs one reward for each seed")

        def begin(loop: Loop) -> None:
            _check_fit("the model", model.signature, _intent(driver, name))
            if given and given.serving != loop.planner.rewards.models.registries[name].standing.serving:
                raise InputError("it was compared with a model that is no longer in service")
            driver.trainer.begin(loop, name, who(request), model.data, scores)

        return await after(name, begin, 202)

    @api.post(f"{_PATH}/retrain", status_code=202)
    async def retrain_model(name: str, request: Request) -> Response:
        """Trains a candidate on stored experience, in another process."""
        return await after(name, lambda loop: driver.trainer.begin(loop, name, who(request)), 202)

    @api.post(f"{_PATH}/rollback")
    async def roll_model_back(name: str, request: Request, body: Rollback | None = None) -> Response:
        """Puts a version that was once in service back; by default, `rollback_to`."""
        state, intent = await driver.desk.ask(lambda loop: (_state(driver, loop, name), _intent(driver, name)))
        number = body.version if body and body.version is not None else state["rollback_to"]
        if number is None:
            raise InputError(f"{name} has no earlier version; `cmape models fall-back` lets the planner decide")
        found = await _version(driver, name, number)
        if found.about["status"] not in PROVEN:
            raise InputError(f"version {number} was {found.about['status']}, so it cannot be put in service")
        _check_fit(f"version {number}", found.about["signature"], intent)
        learner = await asyncio.to_thread(loaded, intent, found.data)
        return await after(name, lambda loop: driver.trainer.roll_back(loop, intent, number, learner, who(request)))

    @api.post(f"{_PATH}/fall-back")
    async def fall_back(name: str, request: Request, body: FallBack | None = None) -> Response:
        """The planner decides until `restore`. The learner goes on learning from its decisions."""
        reason = body.reason if body else ""
        return await after(name, lambda loop: loop.planner.rewards.models.watches[name].fall_back(who(request), reason))

    @api.post(f"{_PATH}/restore")
    async def restore_model(name: str, request: Request) -> Response:
        """Ends a fall-back."""
        return await after(name, lambda loop: loop.planner.rewards.models.watches[name].restore(who(request), ""))
