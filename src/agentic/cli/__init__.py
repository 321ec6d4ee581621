"""The `agentic` command.

The modules that it imports here load click and nothing else, so that `--help` is instant. Each
command imports the library when it runs.
"""

import click

from agentic.cli.commands import check, describe, run
from agentic.cli.console import ReportingGroup
from agentic.cli.evaluating import evaluate
from agentic.cli.runs import runs


@click.group(cls=ReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--traceback", is_flag=True, help="Show a failure's whole traceback.")
@click.version_option(package_name="typed-agentic")
def main(traceback: bool) -> None:
    """See, check, run and evaluate flows.

    A TARGET names a flow, as module:name or file.py:name.
    """


main.add_command(describe)
main.add_command(check)
main.add_command(run)
main.add_command(evaluate)
main.add_command(runs)
