"""Reading the files, at the start and again: a reload takes effect wholly, or changes nothing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cmape import assembly, catalogue
from cmape.errors import InputError
from cmape.knowledge.ledger import log
from cmape.language.documents.secrets import check_no_secret_is_kept
from cmape.service import settings, webhooks
from cmape.service.api.door import Door
from cmape.service.desk import NotReady
from cmape.service.driver import Driver, warm

_SWITCH_WITHIN = 120.0


@dataclass(frozen=True)
class Files:
    setup: assembly.Setup
    tokens: Sequence[settings.Token]
    database: str = field(repr=False)

    @property
    def fixed(self) -> dict[str, object]:
        """The keys that only a restart puts in force."""
        config = self.setup.config
        tls = config.api.tls and (config.api.tls.certificate, config.api.tls.key)
        return {"listen": config.listen, "database": self.database, "lease": config.lease, "api.tls": tls}


def read(config: Path | None, folder: Path) -> Files:
    setup = assembly.load(config)
    check_no_secret_is_kept(setup.config, setup.sources)
    webhooks.check(setup.config)
    return Files(setup, settings.named_tokens(setup.config), settings.database_url(setup.config, folder))


class Reloader:
    """`error` says why the last reload failed, if it did."""

    def __init__(self, config: Path | None, folder: Path, files: Files, driver: Driver, door: Door) -> None:
        self._config, self._folder, self._driver, self._door = config, folder, driver, door
        self._fixed = files.fixed
        self._one_at_a_time = asyncio.Lock()
        self.error = ""
        self._took_effect(files)
        driver.on_fenced = self._forget_simulation

    async def reload(self, who: str) -> list[str]:
        """Gives the changed keys that need a restart. Raises `InputError` for bad files, or `NotReady`."""
        async with self._one_at_a_time:
            try:
                files = await asyncio.to_thread(self._read)
                await asyncio.wait_for(asyncio.wrap_future(self._driver.switch(files.setup)), _SWITCH_WITHIN)
            except (InputError, NotReady) as error:
                self._failed(who, str(error))
                raise
            except Exception as error:
                log.exception("a reload failed")
                self._failed(who, f"the new loop could not start ({type(error).__name__}); see the daemon's log")
                raise NotReady(self.error) from None
            self._took_effect(files)
            restart = [key for key, value in files.fixed.items() if value != self._fixed[key]]
            if restart:
                log.warning("reloaded by %s; a restart is needed for %s", who, ", ".join(restart))
            else:
                log.info("reloaded by %s", who)
            self._record(who)
            return restart

    def _read(self) -> Files:
        catalogue.documents_of.cache_clear()
        files = read(self._config, self._folder)
        warm(files.setup)
        return files

    def _took_effect(self, files: Files) -> None:
        self.error = ""
        self._door.configure(files.tokens, files.setup.config.api)
        self._driver.metrics.reloaded.set(1)
        self._driver.metrics.reloaded_at.set_to_current_time()

    def _failed(self, who: str, error: str) -> None:
        self.error = error
        self._driver.metrics.reloaded.set(0)
        log.error("not reloaded, and the last good configuration stays: %s", error)
        self._record(who)

    def _record(self, who: str) -> None:
        """Without the error's text, which may quote a file."""
        if not self._driver.trouble():
            reloaded = not self.error
            self._driver.desk.inbox.ask(lambda loop: loop.ledger.act(who, "reload", reloaded=reloaded))

    def _forget_simulation(self) -> None:
        """A simulated network lives in the leader's process, so ours is out of date once another has led."""
        if self._driver.setup.backend.simulated:
            try:
                self._driver.setup = assembly.load(self._config)
            except InputError as error:
                log.error("the simulated network could not be made anew: %s", error)
