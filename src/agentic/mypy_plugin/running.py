"""Rules for the values that a runtime is handed."""

from collections.abc import Iterator

from mypy.types import Type

from agentic.mypy_plugin.calls import Call, Finding
from agentic.mypy_plugin.faults import ANY
from agentic.mypy_plugin.joints import joint_fault
from agentic.mypy_plugin.shapes import KEY, arguments


def takes_the_input(call: Call) -> Iterator[Finding]:
    """`run` and its kin: the flow takes the value."""
    for ends in call.flows.values():
        yield _takes_second_argument(call, ends.takes, "The flow")


def fits_the_key(call: Call) -> Iterator[Finding]:
    """`provide`: the value is what the key stands for."""
    for wanted in arguments(call.infer(call.args[0][0]), KEY):
        yield _takes_second_argument(call, wanted, "The key")


def _takes_second_argument(call: Call, takes: Type, taker: str) -> Finding:
    value = call.args[1][0]
    # Left alone, mypy takes `{...}` for a dict where a TypedDict is wanted, and refuses the call.
    fault = joint_fault(call.checker, call.pin(value, takes), takes, taker)
    # This is no joint of a flow: as in any other call, the argument may be `Any`.
    return value, None if fault and fault.code is ANY else fault
