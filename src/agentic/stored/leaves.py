"""Values that hold no others, where JSON has no form for them: times, numbers and odd text."""

import re
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic_core import TzInfo

from agentic.contracts import Json
from agentic.contracts.faults import InvalidValue
from agentic.errors import DurableError

# Each pair of functions is for one class, which the tables erase, hence `Any`.
_Codec: TypeAlias = tuple[Callable[[Any], Json], Callable[[Any], object]]


def _base64(data: bytes | bytearray) -> str:
    return b64encode(data).decode()


def _span(span: timedelta) -> Json:
    return [span.days, span.seconds, span.microseconds]


def _clock(value: datetime | time) -> Json:
    if value.tzinfo is None:
        return [value.isoformat(), value.fold, None]
    moment = value if isinstance(value, datetime) else None
    return [value.replace(tzinfo=None).isoformat(), value.fold, _zone(value.tzinfo, moment)]


def _from_clock(cls: type[datetime] | type[time]) -> Callable[[Any], object]:
    def read(data: Any) -> object:
        text, fold, zone = data
        naive = cls.fromisoformat(text)
        return naive.replace(fold=fold, tzinfo=_from_zone(zone)) if fold or zone else naive

    return read


def _zone(zone: tzinfo | None, moment: datetime | None = None) -> Json:
    """Another library's zone becomes the standard library's, with the same rules."""
    if zone is None:
        return None
    if isinstance(zone, TzInfo):
        return {"seconds": int((zone.utcoffset(None) or timedelta()).total_seconds())}
    if isinstance(zone, ZoneInfo) and zone.key:
        return zone.key
    if (offset := zone.utcoffset(None)) is not None:
        name = zone.tzname(None)
        return [_span(offset), None if name == timezone(offset).tzname(None) else name]
    # pytz names its zone, and dateutil the file that it read.
    key = getattr(zone, "zone", None) or getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    with suppress(LookupError, ValueError, OSError):
        twin = ZoneInfo(key)
        if moment is None or moment.replace(tzinfo=twin).utcoffset() == moment.utcoffset():
            return twin.key
    if moment and (offset := moment.utcoffset()) is not None and type(zone).__name__ in _BY_MOMENT:
        return [_span(offset), moment.tzname()]
    raise InvalidValue(f"its zone, a {type(zone).__name__}, has no name: use a `zoneinfo.ZoneInfo`")


_BY_MOMENT = ("tzlocal", "LocalTimezone")
"""Zones that mean "this machine's", which another machine would read differently."""


def _from_zone(data: Any) -> tzinfo | None:
    match data:
        case None:
            return None
        case str(key):
            return ZoneInfo(key)
        case {"seconds": int(seconds)}:
            return TzInfo(seconds)
        case _:
            span, name = data
            return timezone(timedelta(*span), *([] if name is None else [name]))


def _pattern(compiled: re.Pattern[Any]) -> Json:
    source: str | bytes = compiled.pattern
    is_text = isinstance(source, str)
    return [source if isinstance(source, str) else _base64(source), compiled.flags, is_text]


def _from_pattern(data: Any) -> object:
    source, flags, is_text = data
    return re.compile(source, flags) if is_text else re.compile(b64decode(source), flags)


_CODECS: dict[type, _Codec] = {
    # `json` would join two halves of a surrogate pair, and refuses the longest integers.
    str: (
        lambda text: _base64(text.encode(errors="surrogatepass")),
        lambda data: b64decode(data).decode(errors="surrogatepass"),
    ),
    int: (hex, lambda data: int(data, 16)),
    float: (repr, float),
    complex: (repr, complex),
    bytes: (_base64, b64decode),
    bytearray: (_base64, lambda data: bytearray(b64decode(data))),
    range: (lambda span: [span.start, span.stop, span.step], lambda data: range(*data)),
    Decimal: (str, Decimal),
    Fraction: (str, Fraction),
    UUID: (str, UUID),
    re.Pattern: (_pattern, _from_pattern),
    date: (date.isoformat, date.fromisoformat),
    datetime: (_clock, _from_clock(datetime)),
    time: (_clock, _from_clock(time)),
    timedelta: (_span, lambda data: timedelta(*data)),
    timezone: (_zone, _from_zone),
    ZoneInfo: (_zone, _from_zone),
}
LEAVES = frozenset(_CODECS)


def pack_leaf(value: Any) -> dict[str, Json] | None:
    """`value` under the name of its kind, or None if it is no leaf."""
    cls: type = value.__class__
    if codec := _CODECS.get(cls):
        return {cls.__name__: codec[0](value)}
    if is_numpy(cls) and not (value.dtype.hasobject or value.dtype.names):
        shape = list(value.shape) if cls.__name__ == "ndarray" else None
        return {"numpy": [value.dtype.str, shape, _base64(value.tobytes())]}
    if is_pandas_scalar(cls):
        if cls.__name__ in ("NaTType", "NAType"):
            return {"pandas": [cls.__name__.removesuffix("Type")]}
        zone = getattr(value, "tzinfo", None)
        moment = zone and value.to_pydatetime(warn=False)
        count = int(value.asm8.view("i8"))
        return {"pandas": [cls.__name__, count, value.unit, _zone(zone, moment)]}
    return None


def is_numpy(cls: type) -> bool:
    """Whether `cls` is one of numpy's scalars, or its plain array."""
    bases = {base.__name__ for base in cls.__mro__}
    return cls.__module__ == "numpy" and (cls.__name__ == "ndarray" or "generic" in bases)


def is_pandas_scalar(cls: type) -> bool:
    """Whether `cls` is one of pandas' times or missing values."""
    is_named_so = cls.__name__ in ("Timestamp", "Timedelta", "NaTType", "NAType")
    return is_named_so and cls.__module__.partition(".")[0] == "pandas"


def _library(name: str) -> Any:
    if name not in sys.modules:
        raise DurableError(f"the run holds a value of {name}, which isn't loaded: import it first")
    return sys.modules[name]


def _from_numpy(data: Any) -> object:
    dtype, shape, content = data
    array = _library("numpy").ndarray(shape or (), dtype, bytearray(b64decode(content)))
    return array[()] if shape is None else array


def _from_pandas(data: Any) -> object:
    pandas = _library("pandas")
    match data:
        case ["Timestamp", count, unit, zone]:
            moment = pandas.Timestamp(_library("numpy").datetime64(count, unit))
            return moment.tz_localize("UTC").tz_convert(_from_zone(zone)) if zone else moment
        case ["Timedelta", count, unit, _]:
            return pandas.Timedelta(_library("numpy").timedelta64(count, unit))
        case _:
            return pandas.NaT if data == ["NaT"] else pandas.NA


LEAF_READERS: dict[str, Callable[[Any], object]] = {
    **{cls.__name__: read for cls, (_, read) in _CODECS.items()},
    "numpy": _from_numpy,
    "pandas": _from_pandas,
}
"""By the name of each kind, what gives the value again."""
