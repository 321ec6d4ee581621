from pathlib import Path

import click
import pytest

from agentic import identity
from agentic.cli.tables import LabelColumn, TableOptions, open_input
from agentic.cli.values import FlowTypes


def labelled(name, contents, **options):
    Path(name).write_text(contents, "utf-8")
    ends = FlowTypes(identity(dict[str, str]), dict[str, str], None)
    with open_input(ends, TableOptions(name, **options), LabelColumn("spam", bool)) as table:
        return [str(row.error) if row.error else (row.input, row.label) for row in table]


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("in.csv", "text,Spam\na,yes\nb,\n"),
        ("in.jsonl", '{"text": "a", "Spam": true}\n{"text": "b", "Spam": ""}'),
        ("in.json", '[{"text": "a", "Spam": "yes"}, {"text": "b", "Spam": ""}]'),
    ],
)
def test_a_label_is_converted_and_kept_from_the_flow(name, contents):
    assert labelled(name, contents) == [({"text": "a"}, True), 'the label "spam": it is empty']


@pytest.mark.parametrize(("name", "contents"), [("in.csv", "spam\n1"), ("in.jsonl", '{"spam": 1}')])
def test_the_label_cannot_be_the_input(name, contents):
    with pytest.raises(click.ClickException, match="is the label"):
        labelled(name, contents, columns=("Spam",))
