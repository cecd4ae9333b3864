"""The model that is being served, and swapping it for the one that is now in its file."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from tabpilot.archive import holds_code
from tabpilot.errors import TabpilotError, listed
from tabpilot.scoring.model import MODEL_FILE, Model, load
from tabpilot.serve.answers import example_body, predictions, rehearse

log = logging.getLogger("tabpilot.serve")
_LOOK_EVERY, _QUICK = 1.0, 0.005


@dataclass(frozen=True)
class Ready:
    """A model that has been warmed up. A `quick` one answers a row so soon that other requests can wait for it."""

    model: Model
    quick: bool

    @classmethod
    def of(cls, model: Model) -> "Ready":
        rehearse(model)
        body, start = example_body(model), time.thread_time()  # On a busy server, the clock would count the waiting.
        for _ in range(5):
            predictions(model, body)
        return cls(model, time.thread_time() - start < 5 * _QUICK and not holds_code(model))


class Slot:
    """A request reads `ready` once and keeps it, so a swap is one assignment and no request sees two models."""

    def __init__(self, path: Path, trust: bool) -> None:
        self._file, self._trust = path / MODEL_FILE if path.is_dir() else path, trust
        self._seen = self._stamp()
        self._swapping = asyncio.Lock()
        self.ready = self._prepare()
        self.stale = False
        """Whether the last swap failed, so that the file is not the model that answers."""

    async def swap(self) -> None:
        """Load and warm the file's model in a thread. Whatever goes wrong, the old one goes on serving."""
        async with self._swapping:
            self._seen, old = self._stamp(), self.ready.model
            try:
                self.ready, self.stale = await asyncio.to_thread(self._prepare), False
            except Exception as error:
                self.stale = True
                log.warning(message := f"Model {old.id} is still serving, because the new one failed: {error}")
                raise TabpilotError(message) from error
            log.info("Swapped model %s for %s.", old.id, self.ready.model.id)
            if added := [name for name in self.ready.model.columns if name not in old.columns]:
                log.warning("Rows now also need %s.", listed(added, 30))

    async def watch(self) -> None:
        """Polling sees through symbolic links and network mounts, where notifications fail."""
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            if self._stamp() != self._seen:
                with suppress(TabpilotError):  # It is logged, and tried again when the file next changes.
                    await self.swap()

    def _prepare(self) -> Ready:
        return Ready.of(load(self._file, self._trust))

    def _stamp(self) -> tuple[int, ...]:
        try:
            facts = self._file.stat()
        except OSError:
            return ()
        return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@dataclass
class Watching:
    """Middleware that watches the slot's file from its first call. A mounted app is never told of the start-up."""

    app: ASGIApp
    slot: Slot
    task: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.task is None or self.task.done():
            self.task = asyncio.create_task(self.slot.watch())
        await self.app(scope, receive, send)
