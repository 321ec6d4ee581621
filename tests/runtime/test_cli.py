import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runtime import cli_runner

PEN = '{"item": "pen", "count": 3}'
PACKED = {"item": "PEN", "count": 3, "due": "2030-01-01"}
SPAWN = [sys.executable, "-m", "agentic"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("cli_project.py"), tmp_path / "shop.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for key in "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TYPESAFE_API_KEY", "JEV_TOKEN":
        monkeypatch.delenv(key, raising=False)
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(getattr(module, "__dict__", {}).get("__file__")):
            del sys.modules[name]


def agentic(command, stdin=None):
    return cli_runner.invoke(command, input=stdin, catch_exceptions=False)


def output(command, stdin=None):
    result = agentic(command, stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(command, stdin=None):
    result = agentic(command, stdin)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.count("Error: ") >= 1 and "Traceback" not in result.stderr
    return result.stderr


def test_a_named_model_takes_every_role_and_one_picked_by_a_key_takes_none(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "any")
    assert "item" in output("run shop:private --model invented")
    assert agentic("check shop:vetted --model anthropic").exit_code == 0
    assert agentic("check shop:vetted --system-one invented --system-two anthropic").exit_code == 0
    assert "no model has the role 'vault'" in refusal("check shop:private")
    assert "takes no judgements" in refusal("check shop:vetted --system-two invented")


def test_a_field_that_the_input_type_lacks_is_refused_unless_told_otherwise():
    misspelt = '{"item": "pen", "count": 3, "deu": "2031-05-05"}'
    assert "deu: no such field" in refusal("run shop:packing --input -", misspelt)
    nested = f'{{"orders": [{PEN}, {misspelt}]}}'
    assert "orders.1.deu: no such" in refusal("run shop:posting --input -", nested)
    lines = agentic("run shop:packing --input - --lines", f"{misspelt}\n{PEN}").stdout.splitlines()
    assert ["error" in json.loads(line) for line in lines] == [True, False]
    assert output("run shop:packing --input - --ignore-unknown", misspelt) == PACKED


def test_an_alias_a_computed_field_and_a_class_name_are_not_unknown_fields():
    parcel = '{"type": "Parcel", "kg": 4, "postage": 8}'
    assert output("run shop:posting --input -", parcel)["postage"] == 8


def test_help_loads_nothing_of_the_library():
    code = (
        "import sys; from agentic.cli import main; main(['run', '-h'], standalone_mode=False);"
        "print([name for name in ('pydantic', 'asyncio', 'httpx') if name in sys.modules])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--input" in printed and printed.endswith("[]\n")


@pytest.mark.parametrize("target", ["shop:writing", "shop.py:writing", "./shop.py:writing"])
def test_a_target_is_a_module_or_a_file(target):
    assert agentic(f"describe {target}").stdout == 'draft Order  "Take this order"\n'


def test_a_file_can_import_its_neighbours_and_its_package_and_have_any_name():
    Path("app/flows").mkdir(parents=True)
    Path("app/__init__.py").touch()
    Path("app/flows/__init__.py").touch()
    Path("shop.py").rename("app/shop.py")
    Path("app/flows/main.py").write_text("from ..shop import packing")
    Path("scripts").mkdir()
    Path("scripts/near.py").write_text("from app.shop import packing")
    for name in "json", "my-flow.v2":
        Path(f"scripts/{name}.py").write_text("from near import packing")
    for file in "app/flows/main.py", "scripts/json.py", "scripts/my-flow.v2.py":
        assert agentic(f"describe {file}:packing").stdout == "act  pack\n"
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("view", "start"),
    [
        ("mermaid", "flowchart TD\n"),
        ("dot", "digraph flow {\n"),
        ("json", '{\n  "flow"'),
        ("snapshot", "flow:\n"),
        ("calls", "fewest  2\n"),
    ],
)
def test_describe_prints_each_format(view, start):
    assert agentic(f"describe shop:reviewing --format {view}").stdout.startswith(start)


def test_describe_writes_utf8_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "└─" in subprocess.check_output([*SPAWN, "describe", "shop:approving"]).decode()


def test_a_saved_snapshot_passes_until_a_prompt_changes():
    check = "describe shop:writing --check flow.txt"
    assert "agentic describe shop:writing --format snapshot > flow.txt" in refusal(check)
    saved = agentic("describe shop:writing --format snapshot").stdout
    for text in saved, "\ufeff" + saved.replace("\n", " \r\n") + "\r\n", saved.rstrip():
        Path("flow.txt").write_bytes(text.encode())
        assert agentic(check).exit_code == 0
    Path("flow.txt").write_text(saved.replace("Take", "Write down"))
    result = agentic(check)
    assert result.exit_code == 1
    assert '-  text: "Write down this order"\n+  text: "Take this order"\n' in result.stdout


def test_check_lists_every_fault_with_its_step():
    said = refusal("check shop:reviewing")
    for fault in "provider for drafts", "provider for judgements", "Key(Prices)", "at act cost":
        assert fault in said
    assert "ready" in agentic("check shop:writing --model invented").stdout
    assert "ready" in agentic("check shop:approving").stdout


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_chosen_provider_finds_its_key_in_the_env_file(provider):
    key = f"{provider.upper()}_API_KEY"
    assert key in refusal(f"check shop:writing --model {provider}")
    Path(".env").write_text(f"{key}=not-a-real-key\n")
    assert agentic(f"check shop:writing --model {provider}").exit_code == 0
    assert agentic("check shop:writing").exit_code == 0


def test_run_has_json_alone_on_stdout_though_the_flow_prints():
    Path("order.json").write_bytes(b"\xef\xbb\xbf\r\n" + PEN.encode() + b"\r\n")
    assert output("run shop:packing --input order.json") == PACKED
    assert agentic("run shop:packing --input -", PEN).stderr == "packing pen\n"


def test_a_result_names_the_side_that_it_is_on():
    result = output("run shop:caught --input -", '{"item": "pen", "count": 0}')
    assert (result["type"], result["value"]["type"]) == ("Left", "ZeroDivisionError")


@pytest.mark.parametrize(
    "how", ["annotated", "untyped --takes Order", "untyped --takes shop.py:Order"]
)
def test_the_input_type_can_come_from_an_annotation_or_from_takes(how):
    assert output(f"run shop:{how} --input -", PEN) == 3


@pytest.mark.parametrize("runtime", ["stocked", "make", "connect", "session"])
@pytest.mark.parametrize(("flows", "runtimes"), [("shop", "shop.py"), ("shop.py", "shop")])
def test_a_runtime_of_your_own_supplies_dependencies(flows, runtimes, runtime):
    assert output(f"run {flows}:billing --input - --runtime {runtimes}:{runtime}", PEN) == 6
    assert Path("closed").exists() == (runtime == "session")


def test_a_recorded_run_replays_with_no_model():
    run = "run shop:writing --input - --store calls.jsonl"
    recorded = output(f"{run} --model invented", '"three pens"')
    assert output(f"{run} --store-mode replay", '"three pens"') == recorded
    assert "Take this order" in refusal(f"{run} --store-mode replay", '"four pens"')


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_recorded_batch_replays_every_line(jobs):
    run = f"run shop:writing --input - --lines --jobs {jobs} --store calls.jsonl --store-mode"
    recorded = agentic(f"{run} record --model invented", '"a"\n"b"\n"c"\n')
    replayed = agentic(f"{run} replay", '"a"\n"b"\n"c"\n')
    assert replayed.exit_code == 0, replayed.stderr
    assert replayed.stdout == recorded.stdout


def test_progress_goes_to_stderr_when_asked_for():
    result = agentic("run shop:writing --model invented --progress")
    assert "drafted" in result.stderr and "drafted" not in result.stdout


def test_a_bad_line_of_a_batch_loses_no_other_and_the_order_is_kept():
    lines = [
        b'\xef\xbb\xbf{"item": "a", "count": 1}',
        b"",
        b'{"item": "b", "count": "many"}',
        b'{"item": "c"',
        b'{"item": "d", "count": 0}',
        b'{"item": "\xe9", "count": 1}',
        '{"item": "e\u2028", "count": 100}'.encode(),
    ]
    Path("orders.jsonl").write_bytes(b"\r\n".join(lines))
    result = agentic("run shop:packing --input orders.jsonl")
    rows = {row["line"]: row for row in map(json.loads, result.stdout.splitlines())}
    assert list(rows) == [1, 3, 4, 5, 6, 7]
    assert [rows[line]["output"]["item"] for line in (1, 7)] == ["A", "E\u2028"]
    for line, cause in {3: "count", 4: "not valid JSON", 5: "ZeroDivision", 6: "UTF-8"}.items():
        assert cause in rows[line]["error"]
    assert result.exit_code == 1 and "4 of 6 lines failed" in result.stderr


def test_a_batch_starts_no_more_lines_once_the_account_is_spent():
    result = agentic("run shop:spending --input - --lines --jobs 1", "1\n2\n1\n")
    first, _, last = map(json.loads, result.stdout.splitlines())
    assert (first["output"], last["error"]) == (1, "not run, after QuotaSpent at line 2")


def test_an_empty_batch_succeeds_and_says_that_it_is_empty():
    result = agentic("run shop:packing --input - --lines", "\n")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "empty" in result.stderr


def test_a_batch_that_cannot_run_says_so_once():
    assert refusal("run shop:writing --input - --lines", "1\n2\n").count("no provider") == 1


@pytest.mark.parametrize(
    ("command", "stdin", "message"),
    [
        ("describe shop", None, "expected module:name or file.py:name"),
        ("describe shop:packin", None, "shop has no 'packin'; try packing, "),
        ("describe shop:pack", None, "must be a flow, but is of type function"),
        ("describe nowhere:flow", None, "there is no module 'nowhere'"),
        ("describe nowhere.py:flow", None, "there is no file nowhere.py"),
        ("describe ./shop:packing", None, "neither a module's name nor a file"),
        ("run shop:packing", None, "the flow takes Order: add --input"),
        ("run shop:packing --input nowhere.json", None, "No such file"),
        ("run shop:packing --input -", "", "not valid JSON"),
        ("run shop:packing --input -", '{"item": "pen"}', "count: Field required"),
        ("run shop:packing --input -", f"{PEN}\n{PEN}", "add --lines"),
        ("run shop:packing --input -", PEN.encode("utf-16"), "save the file as UTF-8"),
        ("run shop:packing --lines", None, "--lines needs input"),
        ("run shop:untyped --input -", PEN, "name it with --takes"),
        ("run shop:untyped --input - --takes Odrer", PEN, "'Odrer' is not a type"),
        ("run shop:approving --input -", "[1]", "nobody can answer"),
        ("run shop:writing --model claude", None, "expected one of anthropic, openai"),
        ("run shop:writing --system-two jev", None, "Jev can't write drafts"),
        ("run shop:writing --model compatible:small", None, "--base-url"),
        ("run shop:writing --model local --runtime shop:make", None, "has models of its own"),
        ("run shop:writing --runtime shop:PRICES", None, "takes a Runtime"),
        ("run shop:writing --store-mode replay", None, "add --store FILE"),
    ],
)
def test_a_mistake_gives_one_message(command, stdin, message):
    assert message in refusal(command, stdin)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_package", "No module named 'no_such_package'\n  at "),
        ("from agentic import draft\ndraft(str, 'a') | draft(str, 'b')", "broken.py:2"),
        ("def (:", "(broken.py, line 1)"),
        ("import sys\nsys.exit(0)", "exits when it is imported"),
    ],
)
def test_a_module_that_fails_to_import_says_where(source, message):
    Path("broken.py").write_text(source)
    assert message in refusal("describe broken:flow")


def test_a_failure_in_a_step_names_the_step_and_the_line_and_can_show_its_traceback():
    run = "run shop:billing --input - --runtime shop:stocked"
    said = refusal(run, '{"item": "ink", "count": 1}')
    assert "KeyError: 'ink'\n  in step act cost\n  at " in said and "shop.py:" in said
    with pytest.raises(KeyError):
        agentic(f"--traceback {run}", '{"item": "ink", "count": 1}')
