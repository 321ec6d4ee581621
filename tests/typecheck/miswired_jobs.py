"""Mistakes in starting a job, one on each line."""

from agentic import Runtime

from .wired_jobs import telling

_runtime, _numbers = Runtime(), [1, 2]

job_wrong_inputs = _runtime.map(telling, _numbers)  # type: ignore[misc]  # pyright: ignore[reportArgumentType]
job_one_input = _runtime.map(telling, 1)  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
