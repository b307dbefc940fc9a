"""Keep an eye on a cluster, so that a run never hangs in silence."""

import asyncio
import time
import warnings
from collections import Counter
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

from distributed import Client

from distimp.errors import RunError

POLL_SECONDS = 1.0
WARN_SECONDS = 15.0  # and again each time that the wait has grown fourfold
GIVE_UP_SECONDS = 300.0
_MOST_LONG_ATTEMPTS = 3

_NO_WORKERS, _PAUSED, _SILENT = (
    "Waiting for a worker",
    "Waiting for workers that paused for lack of memory",
    "Waiting for the scheduler to answer",
)
_ADVICE = {
    _NO_WORKERS: "If no job is queued, the workers may be failing to start: see their logs.",
    _PAUSED: "Give the workers more memory or fewer threads.",
    _SILENT: "Check the scheduler's machine and the network.",
}


class Watch:
    """The scheduler's latest word on its workers, asked for without ever blocking."""

    def __init__(self, client: Client) -> None:
        self.workers: list[dict[str, Any]] = []
        self._client = client
        self._answered = self._calm = time.monotonic()
        self._asking: Future | None = None
        self._trouble: str | None = None
        self._patience = WARN_SECONDS
        self._long_attempts: Counter[str] = Counter()
        self._overrun: str | None = None

    def in_background(self, work: Coroutine[Any, Any, Any]) -> Future:
        """Run a coroutine on the client's own event loop."""
        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(work, loop.asyncio_loop)

    async def refresh(self) -> None:
        """Ask the scheduler for its workers."""
        identity = await self._client.scheduler.identity(n_workers=-1)
        self.workers, self._answered = list(identity["workers"].values()), time.monotonic()

    def note_long_task(self, event: tuple[float, tuple[str, str, float]]) -> None:
        """Hear from a worker of a task that has run for half of its lifetime."""
        key, where, lifetime = event[1]
        self._long_attempts[key] += 1
        if self._long_attempts[key] >= _MOST_LONG_ATTEMPTS:
            self._overrun = (
                f"In {where}, the task {key.partition('-')[0]!r} has been started "
                f"{_MOST_LONG_ATTEMPTS} times, because it outlasts the workers' lifetime of "
                f"{lifetime:,.0f} s. Raise --lifetime and the walltime, or use a faster model."
            )

    def check(self) -> str | None:
        """What holds the run up, if anything does; warns if it lasts, and raises if hopeless."""
        if self._client.status != "running":
            raise RunError(
                "The connection to the scheduler is lost. Start the cluster and run the study "
                "again; windows that were saved are not computed twice."
            )
        if self._overrun:
            raise RunError(self._overrun)
        now = time.monotonic()
        if now - self._answered > POLL_SECONDS and (self._asking is None or self._asking.done()):
            self._asking = self.in_background(self.refresh())
        trouble = self._diagnose(now)
        if trouble != self._trouble:
            self._trouble, self._calm, self._patience = trouble, now, WARN_SECONDS
        if trouble:
            self._complain(trouble, now - self._calm)
        return trouble

    def close(self) -> None:
        """Stop asking."""
        if self._asking:
            self._asking.cancel()

    def _diagnose(self, now: float) -> str | None:
        if now - self._answered > 5 * POLL_SECONDS:
            return _SILENT
        if not self.workers:
            return _NO_WORKERS
        busy = any(w["metrics"].get("task_counts", {}).get("executing") for w in self.workers)
        return _PAUSED if not busy and any(w["status"] == "paused" for w in self.workers) else None

    def _complain(self, trouble: str, seconds: float) -> None:
        message = f"{trouble} ({seconds:,.0f} s so far). {_ADVICE[trouble]}"
        # A batch queue may take days, so only the user can give up on that.
        if seconds > GIVE_UP_SECONDS and trouble != _NO_WORKERS:
            raise RunError(message)
        if seconds > self._patience:
            self._patience *= 4
            warnings.warn(message, stacklevel=2)
