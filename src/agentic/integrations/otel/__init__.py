"""OpenTelemetry spans for every run, in the GenAI conventions. It needs the `otel` extra."""

from agentic.errors import needs_extra

with needs_extra("otel"):
    from agentic.integrations.otel.tracing import Tracing

__all__ = ["Tracing"]
