"""From a cell's text to the JSON data that its field's type reads."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache, partial
from typing import TypeAlias
from unicodedata import normalize

from agentic.cli.field_names import alternatives, respell
from agentic.cli.tables.notation import date_readings, iso_time, number_readings
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import refusal, tell
from agentic.contracts.faults import InvalidValue
from agentic.contracts.graph import Anything, Constants, Fixed, Many, Node, Scalar, kind_of, kinds
from agentic.contracts.parsing import WrittenFloat, parse_json

_Convert: TypeAlias = Callable[[str], object]
"""Raises `ValueError` for text that isn't of its type."""

ABSENT = object()
"""An empty cell that leaves its field out."""

_TRUE = (
    "true t yes y on 1 1.0 wahr ja vrai oui verdadero sí vero waar verdadeiro sant sand sann "
    "tosi prawda pravda igaz doğru истина"
)
_FALSE = (
    "false f no n off 0 0.0 falsch nein faux non falso onwaar falskt falsk usann "
    "epätosi fałsz nepravda hamis yanliş ложь"
)
_TRUTH: dict[str, bool] = {word: word in _TRUE.split() for word in f"{_TRUE} {_FALSE}".split()}
_NULLS = {"null", "none", "nan", "na", "n/a", "#n/a", "\\n", "-"}
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # How exports keep a spreadsheet from dropping zeros.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_FIRST = {"dmy": "day", "mdy": "month", "ymd": "year"}


class AmbiguousCell(InvalidValue):
    """A cell that can be read in two ways."""


class CellReader:
    """Converts one column. Cells that can be read one way only settle how its others are read."""

    def __init__(self, node: Node, options: TableOptions, *, optional: bool = False) -> None:
        self.has_notation: bool = False
        """Whether it holds numbers or dates, so that it should be surveyed."""
        self._node = node
        self._chosen = {"decimal": options.decimal, "dates": options.dates}
        self._shown: dict[str, dict[str, tuple[int, str]]] = {"decimal": {}, "dates": {}}
        self._doubts: dict[tuple[str, str], tuple[int, str]] = {}
        self._line = 0  # The one being surveyed.
        each = alternatives(node)
        self._is_text = any(map(_is_text, each))
        self._nullable = "null" in kinds(node)
        self._convert = self._converter(node)
        self._empty: Callable[[], object] = lambda: ABSENT
        if not optional:
            if self._nullable and not any(isinstance(one, Anything) for one in each):
                self._empty = lambda: None
            elif self._is_text or any(isinstance(one, Many) for one in each):
                self._empty = str if self._is_text else list

    def __call__(self, cell: str) -> object:
        if not (text := cell.strip()):
            return self._empty()
        if text[0] == "=" and (found := _TEXT_FORMULA.fullmatch(text)):
            return self(found[1])
        try:
            return self._convert(cell)
        except InvalidValue:
            raise
        except ValueError:
            # The validator says best what is wrong with it.
            return self._empty() if self._nullable and text.lower() in _NULLS else text

    def survey(self, line: int, cell: str) -> None:
        """Note how a cell writes its number or date."""
        self._line = line
        try:
            self(cell)
        except InvalidValue:
            return  # It fails its own row, when that is read.
        finally:
            self._line = 0

    @property
    def has_decimal_commas(self) -> bool:
        """Whether a surveyed number has one."""
        return "comma" in self._shown["decimal"]

    def settle(self, file: str, column: str, *, may_have_commas: bool = False) -> None:
        """Choose how to read the doubtful cells that were surveyed, or refuse the file."""
        for (kind, usual), (line, text) in self._doubts.items():
            shown = self._shown[kind]
            is_usual = bool(usual) and not (kind == "decimal" and may_have_commas)
            if is_usual and set(shown) <= {usual}:
                continue
            if is_usual or len(shown) != 1:
                raise refusal(f"{file}, line {line}, column {column}: {_doubt(kind, text)}")
            [(way, (line, text))] = shown.items()
            if self._chosen[kind] != way:
                tell(f'Reading column {column} with --{kind} {way}, as line {line} has "{text}".')
            self._chosen[kind] = way

    def _pick(self, kind: str, text: str, readings: dict[str, str], usual: str = "") -> str:
        """The reading of `text` that is meant. With nothing to go by, that is the `usual` one."""
        if not readings:
            raise ValueError(text)
        if way := self._chosen[kind]:
            if "" not in readings and way not in readings:
                raise InvalidValue(f"this doesn't fit --{kind} {way}")
            return readings.get(way) or readings[""]
        if len(readings) == 1 and self._line and "" not in readings:
            self._shown[kind].setdefault(next(iter(readings)), (self._line, text))
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if self._line:
            self._doubts.setdefault((kind, usual), (self._line, text))
        if usual in readings:
            return readings[usual]
        raise AmbiguousCell(_doubt(kind, text))

    def _converter(self, node: Node) -> _Convert:
        each = sorted(alternatives(node), key=lambda one: (_is_text(one), not _is_constant(one)))
        if len(each) == 1:
            return self._single(each[0])
        if any(map(_is_text, each)):
            return partial(_text_unless_json, kinds(node) - {"string", "null"})
        converters = [self._single(one) for one in each]

        def first_that_fits(text: str) -> object:
            for convert in converters[:-1]:
                try:
                    return convert(text)
                except AmbiguousCell:
                    raise
                except ValueError:
                    continue
            return converters[-1](text)

        return first_that_fits

    def _single(self, node: Node) -> _Convert:
        match node:
            case _ if _is_text(node):
                return str
            case Constants():
                return lru_cache(256)(partial(_constant, node))
            case Scalar(cls=cls) if cls in (int, float, Decimal):
                self.has_notation = True
                return partial(self._number, cls)
            case Scalar(cls=cls) if cls in (date, datetime):
                self.has_notation = True
                return self._date
            case Scalar(cls=cls):
                parsers: dict[type, _Convert] = {bool: _boolean, time: iso_time}
                return lambda text: parsers.get(cls, str)(text.strip())
            case Many() if all(isinstance(n, Scalar | Constants) for n in alternatives(node.item)):
                return partial(self._items, [self._converter(node.item)])
            case Fixed(items=[_, *_]):
                return partial(self._items, list(map(self._converter, node.items)))
            case _:
                return self._json

    def _number(self, cls: type, text: str) -> object:
        text = text.strip()
        if not (text.isascii() and text.isdigit()):
            usual = "" if "," in text or cls is int else "point"  # Any program writes 1.234.
            text = self._pick("decimal", text, number_readings(text), usual)
        if cls is int:  # This refuses 1.23457E+11, from which a spreadsheet has dropped digits.
            whole, _, fraction = text.partition(".")
            return int(text if fraction.strip("0") else whole)
        return float(text) if cls is float else text

    def _date(self, text: str) -> object:
        if _ISO_DATE.fullmatch(text := text.strip()):
            return text
        if readings := date_readings(text):
            is_dotted = re.match(r"\d+\. ?\d+\.", text)  # No country puts the month first then.
            return self._pick("dates", text, readings, "dmy" if is_dotted else "")
        if number_readings(text):  # Pydantic would take a spreadsheet's day count for seconds.
            raise InvalidValue("this is a number: write the date as 2026-12-31")
        raise ValueError(text)

    def _items(self, converters: list[_Convert], text: str) -> object:
        if (text := text.strip()).startswith(("[", "{")):
            with suppress(ValueError):
                return self._json(text)
            if re.match(r""".\s*["'{]""", text):
                raise InvalidValue("this starts as JSON, but is not valid JSON")
            if bracketed := re.fullmatch(r"[\[{]([^][{}]*)[]}]", text):
                text = bracketed[1]
        if self._nullable and text.lower() in _NULLS:
            raise ValueError(text)
        usual = ";" if self.has_notation and self._chosen["decimal"] == "comma" else ","
        separator = next((mark for mark in "\n;|" if mark in text), usual)
        items: list[object] = []
        for item in filter(None, map(str.strip, text.split(separator))):
            try:
                items.append(converters[len(items) % len(converters)](item))
            except InvalidValue:
                raise
            except ValueError:
                items.append(item)
        return items

    def _json(self, text: str) -> object:
        try:
            parse_json(text)
            data = json.loads(text, parse_float=WrittenFloat.parse)
        except ValueError:
            try:  # Pandas writes a list or a dict as Python does.
                data = ast.literal_eval(text.strip())
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                raise ValueError(text) from None
        respell(self._node, data)
        return data


def _doubt(kind: str, text: str) -> str:
    ways = ["--decimal point for 1,234.56", "--decimal comma for 1.234,56"]
    if kind == "dates":
        ways = [f"--dates {order} for the {_FIRST[order]} first" for order in date_readings(text)]
    count = "three" if len(ways) == 3 else "two"
    return f'"{text}" can be read in {count} ways. Add {", or ".join(ways)}'


def _is_text(node: Node) -> bool:
    return isinstance(node, Anything) or (isinstance(node, Scalar) and node.cls in (str, bytes))


def _is_constant(node: Node) -> bool:
    return isinstance(node, Constants)


def _boolean(text: str) -> bool:
    if (truth := _TRUTH.get(normalize("NFKC", text).lower())) is None:
        raise ValueError(text)
    return truth


def _constant(node: Constants, text: str) -> object:
    names = [getattr(value, "name", value) for value in node.listed.values]
    for form in (str.strip, _unspaced):
        for spellings in (node.plain, node.wire, names):
            pairs = zip(spellings, node.plain, strict=True)
            if len(found := [value for said, value in pairs if form(str(said)) == form(text)]) == 1:
                return found[0]
    raise ValueError(text)


def _unspaced(text: str) -> str:
    """Signs are kept, as they are all that tells `A+` from `A-`."""
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=\w)", "", normalize("NFKC", text).casefold())


def _text_unless_json(others: set[str], text: str) -> object:
    """In `int | str`, `7` is a number and `007` is text."""
    with suppress(ValueError):
        if kind_of(data := parse_json(text)) in others and (
            kind_of(data) != "number" or str(data) == text.strip()
        ):
            return data
    return text
