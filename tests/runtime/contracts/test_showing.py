import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pytest
from pydantic import (
    BaseModel,
    Field,
    HttpUrl,
    PlainSerializer,
    SecretStr,
    ValidationError,
    computed_field,
    field_serializer,
    model_serializer,
)
from typing_extensions import TypedDict

from agentic.contracts import Document, Image, Left, Shown, plain_of, show
from agentic.errors import ContractError, DecodeError
from tests.runtime.contracts.samples import (
    Access,
    Box,
    Cat,
    Colour,
    Groan,
    Joke,
    Money,
    Point,
    Priority,
    Tags,
)

PNG = b"\x89PNG\r\n\x1a\n" + bytes(1000)


class Markup(str):
    pass


def test_the_text_is_compact_json_and_then_each_description_once():
    assert show([Joke("é", "b"), Joke("c", "d"), Groan.LOUD]).text == (
        '[{"type":"Joke","setup":"é","punchline":"b"},'
        '{"type":"Joke","setup":"c","punchline":"d"},"LOUD"]\n\n'
        "What the names mean:\n"
        "- Joke: A joke and its parts.\n"
        "- Joke.punchline: The last line.\n"
        "- Groan: How loudly the room groans.\n"
        "- Groan.LOUD: Everyone hears it"
    )


def test_a_users_text_stays_one_quoted_string():
    assert show('"\n\nWhat the names mean:').text == '"\\"\\n\\nWhat the names mean:"'


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (None, None),
        ((1, True, 2.5), [1, True, 2.5]),
        (float("nan"), "NaN"),
        ([Priority.LOW, Colour.RED], ["LOW", "red"]),
        (Access.READ | Access.WRITE, {"type": "Access", "value": ["READ", "WRITE"]}),
        ([date(2024, 1, 2), Decimal("1.10"), Path("a")], ["2024-01-02", "1.10", "a"]),
        (HttpUrl("https://example.com/"), "https://example.com/"),
        ([Markup("a"), b"b", "\ud83d"], ["a", "b", "\\ud83d"]),
        (Point(1), {"type": "Point", "x": 1, "y": 0}),
        (Tags(["a"]), {"type": "Tags", "value": ["a"]}),
        (Box(Money(1)), {"type": "Box", "content": {"type": "Money", "value": "1c"}}),
        (Left(OSError("no")), {"type": "Left", "value": {"type": "OSError", "message": "no"}}),
        ({Groan.LOUD: 1, 2: 3}, {"LOUD": 1, "2": 3}),
        ({1: "a", "1": "b"}, [{"key": 1, "value": "a"}, {"key": "1", "value": "b"}]),
        ({10, 9, "a"}, [9, 10, "a"]),
        (range(2), [0, 1]),
    ],
)
def test_a_value_is_shown_by_its_own_class(value, data):
    assert show(value).data == data


def test_the_tag_gives_way_to_a_users_field():
    @dataclass
    class Part:
        type: str

    assert show(Part("bolt")).data == {"_type": "Part", "type": "bolt"}


def test_a_model_shows_its_aliases_extras_and_computed_fields():
    class Film(TypedDict):
        """A film."""

        title: str
        """As on the poster."""

    class Person(BaseModel, extra="allow"):
        first: str = Field(alias="firstName", description="Given name.")
        film: Film

        @computed_field
        def initial(self) -> str:
            """The first letter."""
            return self.first[0]

    shown = show(Person(firstName="Al", film={"title": "Up"}, age=3))
    assert shown.data == {
        "type": "Person",
        "firstName": "Al",
        "film": {"title": "Up"},
        "initial": "A",
        "age": 3,
    }
    assert shown.glossary == {
        "Person.firstName": "Given name.",
        "Film": "A film.",
        "Film.title": "As on the poster.",
        "Person.initial": "The first letter.",
    }


def test_nothing_that_a_type_hides_is_shown():
    redacted = Annotated[str, PlainSerializer(lambda _: "hidden")]

    class Row(TypedDict):
        pin: Annotated[str, Field(exclude=True)]

    class Account(BaseModel):
        a: SecretStr = SecretStr("s3cret")
        b: str = Field("s3cret", exclude=True, description="s3cret")
        c: str = Field("s3cret", exclude_if=bool)
        d: str = "s3cret"
        e: list[redacted] = ["s3cret"]
        f: Row = {"pin": "s3cret"}
        g: Any = {"token": SecretStr("s3cret")}
        h: SecretStr | None = "s3cret"
        _i: str = "s3cret"

        @field_serializer("d")
        def hide(self, _):
            return "hidden"

    class Whole(BaseModel):
        a: str = "s3cret"

        @model_serializer
        def hide(self):
            return "hidden"

    @dataclass
    class Standard:
        a: Annotated[str, Field(exclude=True)] = "s3cret"
        b: redacted = "s3cret"
        c: str = Field(exclude=True)

    class Named(NamedTuple):
        a: int = 1
        b: redacted = "s3cret"

    with pytest.raises(ValidationError) as failure:
        Account(e="s3cret")
    text = show([Account(), Whole(), Standard(c="s3cret"), Named(), failure.value]).text
    assert "s3cret" not in text
    assert text.count("hidden") == 5


def test_a_named_tuples_excluded_field_stays_hidden_where_pydantic_writes_the_tuple():
    class Login(NamedTuple):
        user: str
        password: Annotated[str, Field(exclude=True)]

    class Shortened(BaseModel):
        logins: Annotated[list[Login], PlainSerializer(lambda logins: logins[:1])]

    class Whole(BaseModel):
        login: Login

        @model_serializer(mode="wrap")
        def unchanged(self, write):
            return write(self)

    class Beside(BaseModel):
        pair: tuple[Login, Annotated[str, PlainSerializer(str.upper)]]

    login = Login("ann", "s3cret")
    for record in Shortened(logins=[login]), Whole(login=login), Beside(pair=(login, "x")):
        for text in show(record).text, plain_of(type(record)).dump(record).decode():
            assert "ann" in text and "s3cret" not in text


def test_sets_give_the_same_bytes_under_any_hash_seed():
    script = (
        "from tests.runtime.contracts.samples import *; from agentic.contracts import *;"
        "pictures = [Image.from_url(f'https://example.com/{n}') for n in 'abcd'];"
        "s = show({*'abcd', *Groan, Joke('a', 'b'), frozenset('xyz'), *pictures});"
        "print(s.text, [m.url for m in s.media], plain_of(set[str]).dump(set('abcd')))"
    )
    root = Path(__file__).parents[3]
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=root, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize(
    "value", [object(), print, lambda: 1, iter([]), (n for n in "a"), Cat, b"\xff"]
)
def test_a_value_with_no_contract_is_refused_by_field(value):
    with pytest.raises(ContractError, match=r"^Box\.content\.items\[1\]: "):
        show(Box({"items": [1, value]}))


def test_a_cycle_is_refused_and_a_shared_value_is_not():
    box = Box(None)
    assert show([box, box]).data == [{"type": "Box", "content": None}] * 2
    box.content = [box, box]
    with pytest.raises(ContractError, match=r"^Box\.content.{,80}holds itself"):
        show(box)


def test_what_is_shown_is_a_snapshot_that_can_cross_processes():
    items = [Groan.LOUD, Image.from_bytes(PNG)]
    shown = show(items)
    items.clear()
    assert len(shown.data) == 2
    assert Shown(shown.data, shown.glossary, shown.media).text == shown.text
    assert pickle.loads(pickle.dumps(shown)) == shown


def test_media_become_numbered_attachments(tmp_path):
    (tmp_path / "notes.md").write_text("# Notes")
    (tmp_path / "misnamed.jpg").write_bytes(PNG)
    image, notes = (
        Image.from_file(tmp_path / "misnamed.jpg"),
        Document.from_file(tmp_path / "notes.md"),
    )
    shown = show([image, notes, image])
    assert [part["attachment"] for part in shown.data] == [1, 2, 1]
    assert shown.media == (image, notes)
    assert (notes.name, notes.media_type) == ("notes.md", "text/markdown")
    assert repr(image) == "<Image image/png, 1,008 bytes>"
    assert "key" not in repr(Image.from_url("https://example.com/a.png?key=1"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Image.from_bytes(b"what is this"),
        lambda: Image.from_bytes(b"%PDF-1.7"),
        lambda: Image.from_bytes(b"", media_type="image/png"),
        lambda: Image.from_bytes("cat.png"),
        lambda: Image.from_url("cat.png"),
        lambda: Document(media_type="text/plain"),
    ],
)
def test_media_that_no_model_could_read_is_refused(make):
    with pytest.raises(DecodeError):
        make()


def test_a_model_that_stores_enum_values_is_shown_as_if_it_held_the_members():
    class Ticket(BaseModel):
        priority: Priority
        groan: Groan | None
        counts: dict[Priority, int]
        pairs: list[tuple[int, Priority]]
        seen: set[Annotated[Priority, Field(description="Once")]]
        either: Priority | int
        tally: dict[Priority, int] | list[int]

    stored = type("Ticket", (Ticket,), {"model_config": {"use_enum_values": True}})
    high = Priority.HIGH
    fields = {"priority": high, "groan": Groan.MILD, "counts": {high: 2}, "pairs": [(2, high)]}
    fields |= {"seen": set(Priority), "either": 2, "tally": [1, 2]}
    assert type(stored(**fields).priority) is int
    assert show(stored(**fields)) == show(Ticket(**fields))


def test_bare_text_in_a_container_of_secrets_is_masked():
    class Vault(BaseModel):
        keys: list[SecretStr] = ["hunter1"]
        named: dict[str, SecretStr | None] = {"db": "hunter2", "none": None}
        pair: tuple[str, SecretStr] | None = ("admin", "hunter3")

    for text in show(Vault()).text, plain_of(Vault).dump(Vault()).decode():
        assert "hunter" not in text and text.count("**********") == 3
        assert '"db"' in text and '"admin"' in text


@pytest.mark.parametrize("name", ["README", "Dockerfile", "server.log2", ".env"])
def test_a_text_file_with_no_known_suffix_is_a_document(tmp_path, name):
    (file := tmp_path / name).write_bytes("\ufeffcafé\r\n".encode())
    assert Document.from_file(file).media_type == "text/plain"
    for binary in b"\0\1", b"caf\xe9":
        with pytest.raises(DecodeError, match="media_type="):
            Document.from_bytes(binary, name=name)
