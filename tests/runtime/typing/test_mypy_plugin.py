"""The plugin gives the same verdicts however mypy is run, and none of them goes stale."""

import os
import shutil
from itertools import count
from textwrap import dedent
from time import time

import pytest

from tests.runtime.typing import checkers, measure

pytestmark = pytest.mark.slow

OURS, PYDANTIC = "agentic.mypy_plugin", "pydantic.mypy"
MISTAKES = "miswired_*flows.py", "beyond_types*.py"
_NO_RULES = "from mypy.plugin import Plugin\ndef plugin(version): return Plugin"
_SECONDS = count(int(time()))


def write(path, text):
    """mypy tells a change by size and whole seconds, so each write gets a second of its own."""
    path.write_text(dedent(text).lstrip())
    os.utime(path, (next(_SECONDS),) * 2)


def marked_lines(path):
    return [n for n, line in enumerate(path.read_text().splitlines(), 1) if "# here" in line]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """A cache that has the library in it, for each test to copy."""
    folder = tmp_path_factory.mktemp("cache")
    checkers.configure(folder)
    assert checkers.mypy("-c", "import agentic", cwd=folder) == []
    return folder / ".mypy_cache"


@pytest.fixture
def mypy(tmp_path, cache):
    checkers.configure(tmp_path)
    shutil.copytree(cache, tmp_path / cache.name)
    return lambda: checkers.mypy(".", cwd=tmp_path)


@pytest.fixture
def dmypy(tmp_path):
    checkers.configure(tmp_path)

    def command(*arguments):
        return checkers.run("mypy.dmypy", *arguments, cwd=tmp_path)

    command("start", "--timeout", 600)
    yield lambda: checkers.mypy_errors(command("check", "."), tmp_path)
    command("stop")


@pytest.fixture(params=["mypy", "dmypy"])
def check(request):
    return request.getfixturevalue(request.param)


def test_messages_are_the_same_cold_warm_and_after_an_edit(tmp_path, check):
    shutil.rmtree(tmp_path / ".mypy_cache", ignore_errors=True)
    package = checkers.unmarked_copy(tmp_path, *MISTAKES)
    cold = check()
    assert checkers.plugin_messages(cold) == checkers.expected_messages(*MISTAKES)
    assert sorted(check()) == sorted(cold)
    for path in (path for pattern in MISTAKES for path in package.glob(pattern)):
        write(path, path.read_text() + "# An edit.\n")
    assert sorted(check()) == sorted(cold)


@pytest.mark.parametrize("plugins", [(OURS, PYDANTIC), (PYDANTIC, OURS)])
def test_messages_are_the_same_beside_the_pydantic_plugin(tmp_path, plugins):
    checkers.configure(tmp_path, plugins)
    checkers.unmarked_copy(tmp_path, *MISTAKES)
    errors = checkers.mypy(".", cwd=tmp_path)
    assert checkers.plugin_messages(errors) == checkers.expected_messages(*MISTAKES)
    assert [error for error in errors if error.path.name.startswith("wired_")] == []


@pytest.mark.parametrize("scope", ["", "def build() -> None: "], ids=["module", "function"])
def test_a_verdict_follows_a_field_in_a_module_that_the_flow_never_names(tmp_path, check, scope):
    def record(module, fields, imports=""):
        header = f"from dataclasses import dataclass\nfrom plain import Plain\n{imports}\n"
        write(tmp_path / f"{module}.py", f"{header}@dataclass\nclass {module.title()}:\n {fields}")

    def culprits():
        return [error.message.split()[5] for error in check()]

    write(tmp_path / "plain.py", "class Plain: ...")
    record("inner", "size: int")
    record("spare", "size: int")
    record("middle", "inner: inner.Inner", "import inner, spare")
    record("outer", "middle: middle.Middle", "import middle")
    write(tmp_path / "flow.py", f"import agentic, outer\n{scope}agentic.draft(outer.Outer, '')")
    assert culprits() == []
    record("inner", "size: Plain")
    assert culprits() == ["Inner.size"]
    record("middle", "spare: spare.Spare", "import inner, spare")
    assert culprits() == []
    record("spare", "size: int; added: Plain")
    assert culprits() == ["Spare.added"]
    write(tmp_path / "plain.py", "class Plain:\n @classmethod\n def __contract__(cls) -> None: ...")
    assert culprits() == []


def test_a_changed_rule_empties_the_cache(tmp_path, monkeypatch):
    library = tmp_path / "library"
    shutil.copytree(checkers.ROOT / "src" / "agentic", library / "agentic")
    monkeypatch.setenv("PYTHONPATH", str(library))
    checkers.configure(tmp_path)
    write(tmp_path / "flow.py", "import agentic\nagentic.draft('int', '')")
    assert "quotes" in checkers.mypy("flow.py", cwd=tmp_path)[0].message
    rule = library / "agentic" / "mypy_plugin" / "steps.py"
    write(rule, rule.read_text().replace("remove the quotes", "a new message"))
    assert "a new message" in checkers.mypy("flow.py", cwd=tmp_path)[0].message


def test_each_fault_in_a_chain_is_reported_once_on_its_own_line(tmp_path, mypy):
    source = """
        from agentic import draft, identity, split, together, yes_no
        class Plain: ...
        flow = (
            draft(int, "")
            >> identity(str)  # here
            >> together(draft(int, ""), draft(int, ""))
            >> split(identity(int), identity(str))  # here
            >> identity(tuple[int, str])
            .map(lambda pair: Plain())
            .gate(0.5, yes_no(""))  # here
        )
    """
    write(tmp_path / "flow.py", source)
    assert sorted(error.line for error in mypy()) == marked_lines(tmp_path / "flow.py")


def test_a_message_about_long_names_stays_under_200_characters(tmp_path, mypy):
    a, b = "Long" * 30, "Wide" * 30
    source = f"""
        from agentic import each, identity, split
        class {a}: ...
        class {b}: ...
        step = identity({b})
        identity(list[tuple[tuple[{a}, {a}], {a}]]) >> each(split(split(step, step), step))
    """
    write(tmp_path / "flow.py", source)
    (error,) = mypy()
    assert error.message.startswith("The step for the first half of the pair in")
    assert len(error.message) < 200


def test_an_unannotated_function_is_refused_at_a_joint(tmp_path, mypy):
    source = """
        from agentic import act, draft
        def save(value): ...  # type: ignore[no-untyped-def]
        draft(int, "") >> act(save)
    """
    write(tmp_path / "flow.py", source)
    messages = [error.message for error in mypy()]
    assert messages == ["This step gets int, but its input has no type: annotate it"]


def test_an_operand_that_needs_its_context_gets_it(tmp_path, mypy):
    source = """
        from collections.abc import Sequence
        from typing import assert_type
        from typing_extensions import TypedDict
        from agentic import Agentic, Runtime, arr, each, identity, together
        number = identity(int)
        assert_type(number >> arr(lambda n: n / 2), Agentic[int, float])
        assert_type(number >> together(number, arr(lambda n: -n)), Agentic[int, tuple[int, int]])
        assert_type(identity(float) >> arr(abs), Agentic[float, float])
        wider: Agentic[list[bool], list[int]] = identity(list[bool]) >> each(identity(bool))
        def total(numbers: Sequence[int]) -> int: return sum(numbers)
        identity(list[int]) >> together(each(number), arr(total))
        class Point(TypedDict):
            x: float
        assert_type(Runtime().run_sync(identity(Point), {"x": 1}), Point)
    """
    write(tmp_path / "flow.py", source)
    assert mypy() == []


def test_deeply_nested_lambdas_are_checked(tmp_path, mypy):
    """Without the plugin, mypy would not end."""
    write(
        tmp_path / "flow.py",
        measure.nested(30) + "from agentic import identity\nflow >> identity(str)",
    )
    assert [error.message for error in mypy()] == ["This step takes str, but gets int"]


def test_deeply_nested_joins_are_checked(tmp_path, mypy):
    value = "n"
    for _ in range(30):
        value = f"join(n, {value}).into(lambda a, b: b)"
    source = f"""
        from agentic import Value, identity, join
        def lines(n: Value[int]) -> None: {value} >> identity(str)
    """
    write(tmp_path / "flow.py", source)
    assert [error.message for error in mypy()] == ["This step takes str, but gets int"]


def test_a_sound_line_that_is_returned_as_another_type_is_not_blamed(tmp_path, mypy):
    source = """
        from agentic import Value, draft
        def lines(n: Value[int]) -> Value[int]: return n >> draft(str, "")
    """
    write(tmp_path / "flow.py", source)
    assert [error.code for error in mypy()] == ["return-value"]


def test_a_placeholder_is_found_in_every_kind_of_statement(tmp_path, mypy):
    source = """
        from agentic import Value, workflow
        @workflow
        def flow(n: Value[int]) -> Value[int]:
            for _ in range(2):
                try:
                    match n:  # here
                        case int():
                            assert n  # here
                finally:
                    with open("") as file:
                        while file and n:  # here
                            print([line for line in file if n])  # here
            return n
    """
    write(tmp_path / "flow.py", source)
    lines = [error.line for error in mypy() if error.code == "agentic-placeholder"]
    assert sorted(lines) == marked_lines(tmp_path / "flow.py")


def test_a_name_that_is_given_a_real_value_later_is_no_placeholder(tmp_path, mypy):
    source = """
        # mypy: allow-redefinition
        from agentic import Value, draft, workflow
        @workflow
        def flow(n: Value[int]) -> Value[str]:
            style = n >> draft(str, "")
            first = style
            style = "plain"
            return first >> draft(str, f"Make it {style}")
    """
    write(tmp_path / "flow.py", source)
    assert mypy() == []


@pytest.mark.parametrize(
    "change",
    [
        "del mypy.checkexpr.has_erased_component",
        "import agentic.mypy_plugin.rules as rules\n"
        "rules.signature_hook = rules.result_hook = lambda name: lambda ctx: ctx.gone",
    ],
    ids=["a name is gone", "every rule fails"],
)
def test_a_mypy_with_other_internals_gives_its_own_verdict(tmp_path, change):
    write(tmp_path / "other_mypy.py", f"import mypy.checkexpr\n{change}\n{_NO_RULES}")
    checkers.configure(tmp_path, ["other_mypy.py", OURS])
    source = "from agentic import *\ndef f(x: str) -> str: return x\nidentity(int) >> arr(f)"
    write(tmp_path / "flow.py", source)
    (error,) = checkers.mypy("flow.py", cwd=tmp_path)
    assert error.line == 3 and not error.code.startswith("agentic-")
