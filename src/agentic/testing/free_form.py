"""Random data for JSON text, whose schema may be anyone's and leave much unsaid."""

import json
from collections.abc import Mapping
from random import Random
from typing import Any

from agentic.contracts import Json
from agentic.contracts.json_schema import NUMBER_BOUNDS
from agentic.testing.samples import DEEP, WORDS, Sampler, Schema, as_schema, lengths

_IMPLIED = {
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
    "array": ("items", "prefixItems", "contains", "minItems"),
    "number": NUMBER_BOUNDS,
}


class ValueSampler(Sampler):
    """Also fills each string that stands for JSON."""

    _references: Mapping[str, Schema] = {}

    def sample(self, schema: Schema, depth: int = 0) -> Json:
        self._references = schema.get("references", self._references)
        if "contentSchema" not in schema:
            return super().sample(schema, depth)
        content = _ContentSampler(self._root, self._references, self._random)
        return json.dumps(content.sample(as_schema(schema["contentSchema"])))


class _ContentSampler(Sampler):
    def __init__(self, root: Schema, references: Mapping[str, Schema], random: Random) -> None:
        super().__init__(root, random)
        self._references = references

    def sample(self, schema: Schema, depth: int = 0) -> Json:
        flat = self._flat(schema)
        if "const" in flat or "enum" in flat:
            return super().sample(flat, depth)
        if "contentSchema" in flat:
            return json.dumps(self.sample(as_schema(flat["contentSchema"]), depth + 1))
        implied = [kind for kind, keywords in _IMPLIED.items() if flat.keys() & keywords]
        unsaid = ["string", "integer", "boolean"] if "not" in flat else "string"
        kinds = flat.get("type", implied or unsaid)
        kind = kinds if isinstance(kinds, str) else self._random.choice(kinds)
        if kind == "object":
            fields = self._fields(flat, depth).items()
            return {name: self.sample(as_schema(part), depth + 1) for name, part in fields}
        if kind == "array":
            return [self.sample(as_schema(part), depth + 1) for part in self._parts(flat, depth)]
        return super().sample({**flat, "type": kind}, depth)

    def _flat(self, schema: Schema) -> dict[str, Any]:
        """`schema` merged with its reference, all of its parts, and one of its alternatives."""
        flat = dict(schema)
        parts: list[object] = list(flat.pop("allOf", ()))
        parts += [self._random.choice(flat.pop(key)) for key in ("anyOf", "oneOf") if key in flat]
        if (reference := flat.pop("$ref", None)) is not None:
            own = self._root.get("$defs", {}).get(reference.rpartition("/")[2], {"type": "object"})
            parts.append(self._references.get(reference, own))
        for part in parts:
            other = self._flat(as_schema(part))
            both = other | flat
            if "properties" in flat and "properties" in other:
                ours, theirs = flat["properties"], other["properties"]
                shared = {k: {"allOf": [ours[k], theirs[k]]} for k in ours if k in theirs}
                both["properties"] = ours | theirs | shared
            if "required" in both:
                both["required"] = [*flat.get("required", ()), *other.get("required", ())]
            flat = both
        return flat

    def _fields(self, schema: Schema, depth: int) -> dict[str, object]:
        listed, other = schema.get("properties", {}), schema.get("additionalProperties")
        fields = {name: listed.get(name, other) for name in schema.get("required", ())}
        optional = [name for name in listed if name not in fields and listed[name] is not False]
        self._random.shuffle(optional)
        least, most = lengths(schema)
        more = self._random.randint(0, len(optional)) if listed else self._random.randint(1, 3)
        wanted = max(least, min(most, len(fields) + more * (depth < DEEP)))
        fields |= {name: listed[name] for name in optional[: max(0, wanted - len(fields))]}
        patterns = list(schema.get("patternProperties", {}).items())
        names = self._flat(as_schema(schema.get("propertyNames")))
        for _ in range(wanted - len(fields)):
            if patterns:
                pattern, part = self._random.choice(patterns)
                fields[str(self.sample({"pattern": pattern}))] = part
            elif other is not False:
                word = f"{self._random.choice(WORDS)}{len(fields) or ''}"
                fields[str(self.sample(names)) if names else word] = other
        return fields

    def _parts(self, schema: Schema, depth: int) -> list[object]:
        first, rest = schema.get("prefixItems", ()), schema.get("items")
        if isinstance(rest, list):  # Before 2020, this is how a tuple was written.
            first, rest = schema["items"], schema.get("additionalItems")
        parts: list[object] = list(first)
        if "contains" in schema:
            parts += [{"allOf": [schema["contains"], rest]}] * schema.get("minContains", 1)
        least, most = lengths(schema)
        wanted = 0 if parts or depth >= DEEP or rest is False else self._random.randint(1, 3)
        return (parts + [rest] * (max(least, wanted) - len(parts)))[:most]
