"""Learn to sort messages from a labelled CSV, and certify which answers need no review.

    uv run --extra learned --extra evals examples/certified_routing.py [LABELLED.csv]

The sample is model-written and model-labelled: 300 messages to a bookshop that doesn't exist. It
shows the method, and is no measure of how real mail would go.
"""

import asyncio
import csv
import random
from pathlib import Path
from typing import Any, Literal

import click

from agentic import AgenticError, Choice, Example, Questions, Runtime, choice, judge
from agentic.evals import NoThreshold, evaluate, threshold
from agentic.providers import Learned

SAMPLE = Path(__file__).with_name("certified_routing.model-labelled.csv")


def read_examples(path: Path, text: str, label: str) -> list[Example[str, str]]:
    examples: list[Example[str, str]] = []
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restval="", strict=True)
        if not {text, label} <= set(rows.fieldnames or ()):
            raise ValueError(
                f"expected the columns {text!r} and {label!r}, with commas between, but the first "
                f"line has {rows.fieldnames}. Name yours with --text and --label"
            )
        for row in rows:
            if None in row or bool(row[text].strip()) != bool(row[label].strip()):
                raise ValueError(f"line {rows.line_num} should have one text and one label")
            if row[text].strip():
                examples.append(Example(row[text], row[label].strip().lower()))
    if len({example.expected for example in examples}) < 2:
        raise ValueError("it needs rows with two or more different labels")
    return examples


async def certify(examples: list[Example[str, str]], precision: float) -> None:
    # The options come from the file here. In a program of your own they are an `Options` class.
    labels: Any = Literal[tuple(sorted({example.expected for example in examples}))]  # type: ignore
    topic: Questions[Choice[str]] = choice(labels, "What is this message about?")

    # A judge is too sure of what it learned from, so the threshold comes from other examples.
    shuffled = random.Random(0).sample(examples, len(examples))
    taught, held_out = shuffled[::2], shuffled[1::2]
    print(f"Learning from {len(taught)} examples, and testing on {len(held_out)} others.\n")
    learned = await asyncio.to_thread(Learned().learn, topic, taught)
    report = await evaluate(judge(topic), held_out, Runtime(system_one=learned))
    print(report, end="\n\n")

    try:
        sure = threshold(report, precision=precision)
    except NoThreshold as refusal:
        print(f"Nothing is certified: {refusal}.")
        return
    print(
        f"From a probability of {sure.value:.3f}, it decides {sure.accepts:.0%} of the messages.\n"
        f"With 90% confidence, at least {100 * precision:g}% of such decisions are right "
        f"({sure.observed:.1%} were here).\n"
        f"To pass the rest to a careful judge: Cascade(learned, Jev(), sure={sure.value})"
    )


@click.command()
@click.argument(
    "path", type=click.Path(exists=True, dir_okay=False, path_type=Path), default=SAMPLE
)
@click.option("--text", default="text", show_default=True, help="The column to read.")
@click.option("--label", default="label", show_default=True, help="The column of right answers.")
@click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.9,
    show_default=True,
    help="The share of decisions that must be right.",
)
def main(path: Path, text: str, label: str, precision: float) -> None:
    """Learn from half of the rows in PATH, and certify a threshold on the other half."""
    try:
        examples = read_examples(path, text, label)
    except (ValueError, csv.Error) as error:
        raise click.ClickException(f"{path} should be a labelled CSV in UTF-8: {error}") from error
    if path == SAMPLE:
        print("The sample's messages are model-written and model-labelled.")
    try:
        asyncio.run(certify(examples, precision))
    except AgenticError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
