"""`Store`: where a runtime records its model calls, and replays them from."""

import asyncio
import threading
from itertools import count
from os import PathLike
from pathlib import Path
from typing import get_args

from agentic.errors import ConfigError, PreflightError
from agentic.flow.agentic import Erased
from agentic.recording.deadlock import Resolver
from agentic.recording.matching import Matcher
from agentic.recording.recording import Mode, Recording
from agentic.recording.session import Session
from agentic.runtime.limits import Limits
from agentic.runtime.metering import Budget, Ledger, Metered
from agentic.runtime.preflight import model_faults
from agentic.runtime.run import BaseStore, Stack
from agentic.runtime.scope import RunSettings
from agentic.runtime.seam import Seam


class Store(BaseStore):
    """A JSON Lines file of model calls: `Runtime(..., store=Store("dino.jsonl", "replay"))`.

    - `"record"` asks the models, and replaces the file once a run succeeds.
    - `"replay"` answers from the file alone, with no key, network or provider.
    - `"replay_or_record"` replays what the file has, and adds the rest.

    Only model calls are stored: **`act` steps and tool bodies run for real, in every mode.**
    """

    advice: str = 'To record it, run once in the mode "replay_or_record".'
    """What a miss tells its reader to do."""

    def __init__(self, path: str | PathLike[str], mode: Mode) -> None:
        if mode not in get_args(Mode):
            modes = ", ".join(map(repr, get_args(Mode)))
            raise ConfigError(f"a store's mode is one of {modes}, and not {mode!r}")
        self.path: Path = Path(path).expanduser().resolve()
        self.mode: Mode = mode
        self._runs = count(1)
        self._recording: Recording | None = None
        self._opening = threading.Lock()

    @property
    def replays(self) -> bool:
        return self.mode != "record"

    async def stack(
        self,
        flow: Erased,
        value: object,
        settings: RunSettings,
        inner: Seam,
        limits: Limits | Budget,
        ledger: Ledger | None,
    ) -> Stack:
        run, recording = next(self._runs), self._recording
        if recording is None or recording.is_stale():
            recording = await asyncio.to_thread(self._open, recording)
        models = settings.live.models

        def preflight() -> None:
            if faults := model_faults(flow, models, settings.limits):
                raise PreflightError(faults, has_begun=True)

        matcher = Matcher(inner, recording, run, models, preflight)
        meter = Metered(matcher, models, limits, ledger)
        resolver = Resolver(settings.limits, meter.overspent, settings.reader)
        session = Session(meter, matcher, resolver, value)
        return Stack(session, meter, session)

    def commit(self) -> None:
        """In `record` mode, let this store's answers replace the old ones though a run failed."""
        if self._recording:
            self._recording.commit()

    def _open(self, stale: Recording | None) -> Recording:
        with self._opening:
            if self._recording is None or self._recording is stale:
                self._recording = Recording(self.path, self.mode, self.advice)
            return self._recording

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r}, {self.mode!r})"
