"""The workers of a Dask cluster.

Dask finds a free machine for each call, and makes the call again if that machine is lost. Each Dask worker hands its
calls to `Workers` of its own, so a recipe that hangs or crashes costs one trial there too, and not a Dask worker.
"""

import math
import pickle
import shutil
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import cloudpickle

from tabpilot import __version__
from tabpilot.errors import TabpilotError
from tabpilot.search.pool import CallFailed, Pool
from tabpilot.search.worker import Shared, answer_sealed
from tabpilot.search.workers import Workers

try:
    from distributed import Client, WorkerPlugin, get_worker
except ImportError as error:
    raise TabpilotError(
        'The setting cluster needs Dask. Run `pip install ".[cluster]"` in tabpilot\'s folder.'
    ) from error

_CONNECTING_SECONDS, _REPLACEMENT_SECONDS = 15, 600


class Cluster(Pool):
    """One call at a time for each thread that the scheduler's workers have when the run begins."""

    def __init__(self, address: str) -> None:
        self._name = f"tabpilot-{uuid.uuid4().hex}"
        self._client = _connect(address)
        self._plugins: list[str] = []
        self._install(_Host(self._name), self._name)
        super().__init__(sum(self._client.nthreads().values()))

    def share(self, value: object, path: Path) -> Shared:
        """The scheduler keeps the file, and gives it once to each worker, those that join later included."""
        shared = Shared.write(value, path)
        self._install(_File(self._name, path.name, path.read_bytes()), f"{self._name}-{path.name}")
        return replace(shared, path=self.their_path(path))

    def their_path(self, path: Path) -> Path:
        return Path(path.name)

    def _install(self, plugin: WorkerPlugin, name: str) -> None:
        self._client.register_plugin(plugin, name)
        self._plugins = [*dict.fromkeys([*self._plugins, name])]

    def _exchange(self, slot: int, request: tuple[Callable, tuple], timeout: float, deadline: float) -> Any:
        call = self._client.submit(_relay, self._name, cloudpickle.dumps(request), timeout, deadline, pure=False)
        try:
            succeeded, reply = call.result(min(timeout + _REPLACEMENT_SECONDS, deadline - time.time()))
        except Exception as error:
            self._check_time(deadline)
            raise CallFailed(f"The cluster gave no answer: {error!r}") from None
        self._check_time(math.inf)
        if not succeeded:
            raise CallFailed(reply)
        return pickle.loads(reply)

    def _interrupt(self) -> None:
        for name in reversed(self._plugins):
            with suppress(OSError, RuntimeError):  # The scheduler itself may be gone.
                self._client.unregister_worker_plugin(name)
        self._client.close()


def _connect(address: str) -> Client:
    try:
        client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TabpilotError(f"No Dask scheduler answers at {address!r}: {error}") from None
    try:
        client.wait_for_workers(1, _CONNECTING_SECONDS)
        versions = set(client.run(lambda: __import__("tabpilot").__version__).values())
    except TimeoutError:
        fault = "has no workers. Start some with `dask worker`"
    except ImportError:
        fault = "has workers without tabpilot. Install it on each"
    else:
        if versions == {__version__}:
            return client
        fault = f"has workers with tabpilot {', '.join(sorted(versions))}. Install {__version__} on each"
    client.close()
    raise TabpilotError(f"The cluster at {address!r} {fault}.")


@dataclass
class _Host(WorkerPlugin):
    """One run's processes and folder on a Dask worker."""

    run: str

    def setup(self, worker: Any) -> None:
        self.folder = Path(worker.local_directory, self.run)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.workers = Workers(worker.state.nthreads, self.folder)

    def teardown(self, worker: Any) -> None:
        self.workers.close()
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass
class _File(WorkerPlugin):
    run: str
    file: str
    content: bytes

    def setup(self, worker: Any) -> None:
        folder = Path(worker.local_directory, self.run)
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / self.file).write_bytes(self.content)
        self.content = b""


def _relay(run: str, request: bytes, timeout: float, deadline: float) -> tuple[bool, Any]:
    """Runs in a Dask worker, which opens neither the request nor the reply."""
    workers = cast(_Host, get_worker().plugins[run]).workers
    try:
        return True, workers.submit(answer_sealed, request, timeout=timeout, deadline=deadline).result()
    except CallFailed as error:
        return False, str(error)
