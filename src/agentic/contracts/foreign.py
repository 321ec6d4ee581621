"""Plain values for those of numpy, pandas and database drivers, none of which is imported."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from agentic.contracts.fields import is_record
from agentic.contracts.graph import free_name
from agentic.contracts.typeforms import per_class

_UNITS_PYTHON_LACKS = ("[ns]", "[ps]", "[fs]", "[as]", "timedelta64[Y]", "timedelta64[M]")

# These classes are known by name or by their methods alone, hence `Any`.


@per_class
def converter_of(cls: type[Any]) -> Callable[[Any], object] | None:
    """What makes a plain value of an instance of `cls`, or None if that isn't needed."""
    if cls.__module__ == "builtins" or hasattr(cls, "__contract__") or is_record(cls):
        return None
    bases = {f"{str(b.__module__).partition('.')[0]}.{b.__name__}" for b in cls.__mro__}
    if bases & {"numpy.generic", "numpy.ndarray"}:
        return _numpy
    if bases & {"pandas.NAType", "pandas.NaTType"}:
        return lambda value: None
    if bases & {"pandas.Index", "pandas.ExtensionArray"}:
        return list
    if "pandas.Series" in bases:
        return _series
    return _row if is_row(cls) else None


def plain_value(value: object) -> Any:
    """`value`, or the plain value that it stands for. What that holds is not converted yet."""
    convert = converter_of(type(value))
    return convert(value) if convert else value


def is_row(cls: type[Any]) -> bool:
    """Whether `cls` has values in order, and their column names on the side."""
    if issubclass(cls, Mapping):
        return False
    has_names = callable(getattr(cls, "keys", None)) or hasattr(cls, "_fields")
    is_called_one = any(word in cls.__name__ for word in ("Row", "Record"))
    return (
        has_names and hasattr(cls, "__getitem__") and (issubclass(cls, Sequence) or is_called_one)
    )


def _numpy(value: Any) -> object:
    dtype = value.dtype
    if dtype.names:
        return list(value) if value.ndim else {name: value[name] for name in dtype.names}
    if dtype.name.endswith(_UNITS_PYTHON_LACKS):  # These would come out as bare integers.
        value = value.astype(f"{dtype.kind}8[us]")
    elif dtype.kind == "f" and dtype.itemsize != 8:  # 0.1, and not 0.10000000149011612
        value = value.astype(str).astype(float)
    return value.tolist()


def _series(value: Any) -> object:
    labels = list(value.index)
    if labels == list(range(len(labels))):
        return list(value.array)
    pairs = list(zip(labels, value.array, strict=True))
    return dict(pairs) if value.index.is_unique else [{"key": k, "value": v} for k, v in pairs]


def _row(value: Any) -> object:
    names = list(value._fields if hasattr(value.__class__, "_fields") else value.keys())
    items: Iterable[object]
    if issubclass(value.__class__, Sequence):
        items = value
    else:
        items = value.values() if hasattr(value, "values") else [value[name] for name in names]
    items = list(items)
    if len(items) != len(names):  # as for a driver that lists a repeated name once
        names = [f"column{place}" for place in range(1, len(items) + 1)]
    record: dict[str, object] = {}
    taken = set(map(str, names))
    for name, item in zip(map(str, names), items, strict=True):
        key = free_name(name, taken) if name in record else name  # A join may repeat a name.
        taken.add(key)
        record[key] = item
    return record
