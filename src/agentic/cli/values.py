"""From JSON to a flow's input, and from its result back to JSON."""

import inspect
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, BinaryIO, get_args, get_origin

import click

from agentic.chat import Chat
from agentic.cli.field_names import records_of, respell
from agentic.cli.targets import load, module_of
from agentic.cli.unknown_fields import refuse_unknown_fields
from agentic.contracts import Plain, plain_of
from agentic.contracts.compiler.compiling import Compiled, compile_type
from agentic.contracts.declared import Declared
from agentic.contracts.decoding import parse
from agentic.contracts.faults import expecting
from agentic.contracts.graph import Entries, Many, Node, Record, bare
from agentic.contracts.hiding import hide
from agentic.contracts.showing import Presenter
from agentic.errors import ContractError, DecodeError
from agentic.flow import Agentic, io_types
from agentic.flow.agentic import Erased
from agentic.flow.secrets import flow_output, taking


@dataclass(frozen=True)
class FlowTypes:
    """The types of a flow's input and result. `None` means unknown."""

    flow: Erased
    takes: Any
    gives: Any
    ignores_unknown: bool = False

    @staticmethod
    def of(
        flow: Erased, target: str, takes: str | None, *, ignores_unknown: bool = False
    ) -> "FlowTypes":
        """Read the types from `--takes`, the target's annotation or the steps, in that order."""
        module, name = module_of(target)
        if takes is not None:
            given = load(takes) if ":" in takes and "[" not in takes else _named(takes, module)
        else:
            given = _annotated_input(name, module) or io_types.input_type(flow.node)
        return FlowTypes(
            taking(flow, given), given, io_types.output_type(flow.node, given), ignores_unknown
        )

    @cached_property
    def reader(self) -> Plain[object]:
        """The contract that input is validated against."""
        if self.takes is not None:
            return plain_of(self.takes)
        if io_types.is_only_shown(self.flow.node):
            return plain_of(object)
        raise click.UsageError(
            "the flow doesn't declare its input type: name it with --takes TYPE, "
            "or pass JSON data as it is with --takes object"
        )

    @cached_property
    def compiled(self) -> Compiled:
        """The input's type, to look into."""
        return compile_type(self.reader.form, wire=False)

    def load(self, data: bytes) -> object:
        """The input that the JSON in `data` spells."""
        text = text_of(data)
        return self.accept(parse(self.compiled, text), text)[0]

    def accept(
        self, data: object, text: str, others: frozenset[str] = frozenset()
    ) -> tuple[object, str]:
        """The input for `data`, which was parsed from `text`, and the JSON that it was made of.

        `others` are a table's other columns, which the type needn't have.
        """
        reader, node = self.reader, self.compiled.node
        if _has_only_known_keys(node, data, others):  # The checks below cost far more.
            return reader.accept(data), text
        if respell(node, data):
            # A validator may read a key as it is written, which shows unless any key is taken.
            if not any(record.extra == "allow" for record in records_of(node)):
                with suppress(DecodeError):
                    value = reader.load(text)
                    refuse_unknown_fields(reader, text, value)
                    return value, text
            text = json.dumps(data)
        value = reader.accept(data)
        if not self.ignores_unknown:
            fix = "correct it, or add --ignore-unknown"
            refuse_unknown_fields(reader, text, value, fix, others)
        return value, text

    def no_input(self) -> object:
        """What the flow gets without `--input`: `None`, if it takes that."""
        try:
            return None if self.takes is None else self.reader.accept(None)
        except DecodeError:
            raise click.UsageError(
                f"the flow takes {self.reader.name}: add --input FILE, or --input - for stdin"
            ) from None

    def read(self, source: BinaryIO, name: str) -> object:
        """The one value in the file `source`, which messages call `name`."""
        reader = self.reader
        try:
            return self.load(source.read())
        except DecodeError as error:
            if "trailing characters" in str(error):
                error.add_note("For JSON Lines, add --lines.")
            if "not valid JSON" in str(error) and not name.lower().endswith(".json"):
                error.add_note("For a table or plain text, add --input-format csv, tsv or text.")
            error.step = f"{name} holds no {'value' if not self.takes else reader.name}"
            raise

    def dump(self, result: object) -> object:
        """`result` as JSON data."""
        return dump(hide(result, self._result_type), self.gives)

    @cached_property
    def _result_type(self) -> Declared:
        return flow_output(self.flow)


def dump(value: object, form: Any = None) -> object:
    """`value` as JSON data: by `form` if it fits, and otherwise with each record's class named."""
    if form is not None:
        with suppress(ContractError, DecodeError):
            return json.loads(plain_of(form).dump(value))
    return _FilePresenter().shown(value).data


class _FilePresenter(Presenter):
    """Writes a chat in the form that can be read back, of which a model sees only a part."""

    def show(self, value: Any, room: int) -> Any:
        return json.loads(value.to_json()) if isinstance(value, Chat) else super().show(value, room)


def _has_only_known_keys(node: Node, data: Any, others: frozenset[str] = frozenset()) -> bool:
    """Whether each key in `data` is plainly a field's or a mapping's, or is one of `others`."""
    kind = data.__class__
    if kind not in (dict, list):
        return True
    match bare(node):
        case Many(item=item) if kind is list:
            return all(_has_only_known_keys(item, part) for part in data)
        case Entries(value=value) if kind is dict:
            return all(_has_only_known_keys(value, part) for part in data.values())
        case Record(fields=fields) if kind is dict:
            return data.keys() - others <= fields.keys() and all(
                _has_only_known_keys(fields[key].node, part)
                for key, part in data.items()
                if part.__class__ in (dict, list) and key in fields
            )
        case _:
            return False


def text_of(data: bytes) -> str:
    """`data` as text, without any byte order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DecodeError(f"byte {error.start} is not UTF-8: save the file as UTF-8") from None


def parse_answer(form: Any, typed: str) -> object:
    """What a person typed, as a `form`. Text needs no quotes, and `y` or `n` makes a bool."""
    reader = plain_of(form)
    if form is bool:
        if typed.lower() not in ("y", "yes", "true", "n", "no", "false"):
            raise DecodeError(f"expected y or n, but got {typed!r:.60}")
        return typed.lower() in ("y", "yes", "true")
    fields = ", ".join(reader.schema.get("properties", ()))
    with expecting("that", f"{reader.name} (JSON with {fields})" if fields else reader.name):
        try:
            value = reader.load(typed)
        except DecodeError:
            if typed.startswith(("{", "[")) and form is not str:
                raise
            return reader.accept(typed)
    refuse_unknown_fields(reader, typed, value)
    return value


def _named(expression: str, module: ModuleType) -> object:
    try:
        form: object = eval(expression, dict(vars(module)))  # As trusted as the target itself.
    except (NameError, SyntaxError, AttributeError, TypeError) as error:
        raise click.UsageError(f"--takes {expression!r} is not a type: {error}") from None
    return type(None) if form is None else form


def _annotated_input(name: str, module: ModuleType) -> object:
    """The `I` of `name: Agentic[I, O]`, unless it is too wide to have a contract."""
    with suppress(KeyError, NameError, ContractError):
        declared = inspect.get_annotations(module)[name]
        declared = eval(declared, dict(vars(module))) if isinstance(declared, str) else declared
        origin: object = get_origin(declared)
        if origin is Agentic and get_args(declared)[0] not in (Any, object):
            return plain_of(get_args(declared)[0]).form
    return None
