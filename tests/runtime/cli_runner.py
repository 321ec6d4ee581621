"""Runs the command line in this process, on any click."""

import inspect
import sys

from click.testing import CliRunner

from agentic import cli

# Before 8.2, the runner mixed the two streams unless told not to, and never flushed stderr.
_APART = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


class _Flushing:
    name = "agentic"

    def main(self, **options):
        try:
            return cli.main(**options)
        finally:
            sys.stderr.flush()


def invoke(arguments, **options):
    return CliRunner(**_APART).invoke(_Flushing(), arguments, **options)
