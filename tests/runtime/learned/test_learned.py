import asyncio
import json
import random
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from agentic import (
    Choice,
    Example,
    Image,
    Ledger,
    Limits,
    Options,
    Runtime,
    Store,
    YesNo,
    ask,
    choice,
    each,
    judge,
    score,
    together,
    wait_for,
    yes_no,
)
from agentic.durable import Durable, Finished
from agentic.errors import BadRequest, ConfigError, PreflightError, ReplayMiss
from agentic.providers import Cascade
from agentic.providers.learned import Learned
from agentic.testing import always_yes
from tests.runtime.cli_runner import invoke

needs_model = pytest.mark.learned


class Kind(Options):
    FOOD = "Something to eat"
    ANIMAL = "A living creature"
    TOOL = "Something to work with"


WORDS = {
    Kind.FOOD: "bread cheese soup rice pasta cake salad pizza",
    Kind.ANIMAL: "dog horse tiger sparrow wolf rabbit otter zebra",
    Kind.TOOL: "hammer wrench chisel drill pliers saw spanner crowbar",
}
KINDS = [Example(f"a {word}", kind) for kind, words in WORDS.items() for word in words.split()]
ALIVE = [Example(it.input, it.expected is Kind.ANIMAL) for it in KINDS]
kind, alive = choice(Kind, "What is it?"), yes_no("Is it alive?")
name_kind = judge(kind.map(lambda it: it.chosen))


@pytest.fixture(scope="module")
def taught():
    return Learned().learn(kind, KINDS).learn(alive, ALIVE)


@pytest.fixture
def folder(tmp_path, taught):
    from huggingface_hub import hf_hub_download

    (tmp_path / "model").mkdir()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        found = hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_files_only=True)
        shutil.copy(found, tmp_path / "model" / Path(name).name)
    return tmp_path / "model"


async def answer(model, question, given, **settings):
    return await Runtime(system_one=model, **settings).run(judge(question), given)


@pytest.mark.parametrize(
    ("question", "examples", "cause"),
    [
        (kind, [], "two or more different inputs, but got 0"),
        (alive, [Example("a", True), Example("a", False)], "different inputs, but got 1"),
        (kind, KINDS[:16], "no example has the answer 'TOOL'"),
        (alive, ALIVE[:8], "no example has the answer 'yes'"),
        (kind, [*KINDS, Example("a pie", "FOOD")], "index 24: it expects 'FOOD'.*Kind.FOOD"),
        (kind, [Example("a pie", YesNo(1))], "neither an option"),
        (alive, [Example("a pie", "no")], "True, False"),
        (alive, [Example("a pie", [])], "neither an option"),
        (alive, [Example("a pie", YesNo(float("nan")))], "0 to 1"),
        (kind, [Example("a pie", Choice(Kind.FOOD, {Kind.FOOD: 0.5}, 0))], "add up to 1"),
        (alive, [("a pie", False)], r"write `Example\(input, expected\)`"),
        (alive, [Example(Image.from_url("https://example.com/a.png"), True)], "only text"),
        (alive, [Example(object(), True)], "index 0"),
        (ask(kind, alive), KINDS, "teach each by itself"),
        (alive.map(lambda it: it.yes), ALIVE, "before any `ask` or `.map`"),
    ],
)
def test_bad_examples_are_refused_with_the_cause(question, examples, cause):
    with pytest.raises(ConfigError, match=cause):
        Learned().learn(question, examples)


async def test_a_judge_that_learned_nothing_is_refused_in_preflight():
    with pytest.raises(PreflightError, match=r"wasn't taught 'Is it alive\?'.*returns"):
        await answer(Learned(), alive, "a cat")


def test_making_one_loads_nothing_heavy():
    program = """if True:
        import sys
        from agentic.providers.learned import Learned
        Learned()
        print({"numpy", "scipy", "onnxruntime", "tokenizers", "huggingface_hub"} & {*sys.modules})
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr


@pytest.mark.parametrize("call", ["Learned().learn(question, examples)", "Learned.load('a')"])
def test_without_the_extra_it_says_what_to_install(call):
    program = f"""if True:
        import sys
        sys.modules.update(onnxruntime=None)
        from agentic import Example, yes_no
        from agentic.providers import Learned
        question, examples = yes_no("Is it?"), [Example("a", True), Example("b", False)]
        {call}
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "needs the `learned` extra" in done.stderr.splitlines()[-1]


def test_the_command_line_asks_for_the_judges_file():
    done = invoke(["check", f"{__file__}:name_kind", "--model", "learned"])
    assert done.exit_code == 2 and "`learned:topic.judge`" in done.stderr


@needs_model
async def test_it_answers_each_kind_of_question_in_one_request(taught):
    mood = score(Literal["sad", "glad"], "How is the writer?")
    moods = {"sad": "awful,I hate it,so miserable", "glad": "wonderful,I love it,so happy"}
    model = taught.learn(mood, (Example(t, m) for m in moods for t in moods[m].split(",")))
    what, living, feeling = await answer(model, ask(kind, alive, mood), "a lovely giraffe")
    assert (what.chosen, living.yes > 0.5, feeling.position > 0.5) == (Kind.ANIMAL, True, True)
    with pytest.raises(PreflightError, match="wasn't taught"):
        await answer(taught, mood, "learning left the first judge as it was")


@needs_model
async def test_a_question_with_other_options_is_another_question(taught):
    with pytest.raises(PreflightError, match="other options or descriptions"):
        await answer(taught, choice(Literal["FOOD", "TOOL"], "What is it?"), "a pie")


@needs_model
async def test_it_takes_on_another_judges_doubt():
    soft = [Example(it.input, YesNo(0.7 if it.expected else 0.2)) for it in ALIVE]
    model = Learned().learn(alive, soft)
    assert (await answer(model, alive, "a tiger")).yes == pytest.approx(0.7, abs=0.1)
    assert (await answer(model, alive, "a hammer")).yes == pytest.approx(0.2, abs=0.1)


@needs_model
async def test_it_learns_records_from_another_judges_choices(taught):
    @dataclass
    class Item:
        name: str
        count: int

    answers = [Example(Item(it.input, 1), await answer(taught, kind, it.input)) for it in KINDS]
    pupil = Learned().learn(kind, answers)
    assert (await answer(pupil, kind, Item("a screwdriver", 2))).chosen is Kind.TOOL


@needs_model
@pytest.mark.parametrize(("rate", "copies"), [(0.5, 1), (0.05, 1), (0.5, 10)])
async def test_labels_that_are_noise_give_their_base_rate(rate, copies):
    draw, words = random.Random(1), " ".join(WORDS.values()).split()
    texts = [" ".join(draw.sample(words, 5)) for _ in range(200)]
    examples = [Example(text, place < 100 * rate) for place, text in enumerate(texts[:100])]
    runtime = Runtime(system_one=Learned().learn(alive, examples * copies))
    answers = await runtime.run(each(judge(alive)), texts[100:])
    assert sum(abs(it.yes - rate) for it in answers) / 100 < rate / 2


@needs_model
async def test_a_few_easy_examples_dont_make_it_certain():
    model = Learned().learn(alive, ALIVE[5:11])
    assert 0.5 < (await answer(model, alive, "a donkey")).yes < 0.95


@needs_model
async def test_an_answer_is_the_same_whatever_is_judged_beside_it(taught):
    texts = ["", "a cat", "[SEP] 猫 🐈", "a very long loaf " * 90, "x" * 9000] * 4
    at_once = await Runtime(system_one=taught).run(each(judge(kind)), texts)
    assert at_once == [await answer(taught, kind, text) for text in texts]


@needs_model
async def test_all_of_a_long_input_is_read(taught):
    ledger, runtime = Ledger(), Runtime(system_one=taught, limits=Limits(cost=1))
    text = "a hammer and a saw . " * 100 + "a wolf and a rabbit . " * 500
    assert (await runtime.run(judge(kind), text, ledger=ledger)).chosen is Kind.ANIMAL
    assert (ledger.total.usage.input_tokens, ledger.total.cost) == (3600, 0)


@needs_model
async def test_the_loop_runs_on_during_a_long_input_and_can_cancel_it(taught):
    running = asyncio.create_task(answer(taught, kind, "tiger " * 2_000_000))
    await asyncio.sleep(0.05)
    assert running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


@needs_model
async def test_a_cancelled_row_leaves_those_that_came_with_it_their_answers(taught):
    runtime, texts = Runtime(system_one=taught), [it.input for it in KINDS]
    tasks = [asyncio.create_task(runtime.run(judge(kind), text)) for text in texts]
    await asyncio.sleep(0)
    for task in tasks[::2]:
        task.cancel()
    answers = await asyncio.gather(*tasks[1::2])
    assert [it.chosen for it in answers] == [it.expected for it in KINDS[1::2]]


@needs_model
async def test_an_image_is_refused(taught):
    with pytest.raises(BadRequest, match="reads only text"):
        await answer(taught, kind, ["a cat", Image.from_url("https://example.com/a.png")])


@needs_model
async def test_a_recording_replays_only_for_the_same_examples(taught, tmp_path):
    path = tmp_path / "calls.jsonl"
    first = await answer(taught, kind, "a cat", store=Store(path, "record"))
    same, other = Learned().learn(kind, KINDS[::-1]), Learned().learn(kind, KINDS[1:])
    assert await answer(same, kind, "a cat", store=Store(path, mode="replay")) == first
    with pytest.raises(ReplayMiss):
        await answer(other, kind, "a cat", store=Store(path, mode="replay"))


@needs_model
async def test_a_cascade_passes_on_what_it_wasnt_taught(taught):
    both = Cascade(taught, always_yes(0.25), sure=0.51)
    what, red = await answer(both, ask(kind, yes_no("Is it red?")), "a tiger")
    assert (what.chosen, red.yes) == (Kind.ANIMAL, 0.25)


@needs_model
async def test_a_loaded_judge_answers_alike_and_learns_on(taught, tmp_path):
    taught.save(tmp_path / "judge")
    loaded = Learned.load(str(tmp_path / "judge"))
    both = ask(kind, alive)
    assert await answer(loaded, both, "a cat") == await answer(taught, both, "a cat")
    assert loaded.identify(both.asked) == taught.identify(both.asked)
    loaded.learn(alive, ALIVE).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "judge").read_bytes()


@needs_model
async def test_a_file_of_the_first_version_gives_the_answers_that_it_gave():
    """Never write this file again: users keep theirs."""
    frozen = Learned.load(Path(__file__).with_name("version-1.judge"))
    what, living = await answer(frozen, ask(kind, alive), "a lamb")
    # A quantized network's numbers vary a little with the processor.
    odds = [*what.probabilities.values(), living.yes]
    assert odds == pytest.approx([0.306, 0.539, 0.155, 0.271], abs=0.06)


@needs_model
def test_the_command_line_takes_a_saved_judge(taught, tmp_path):
    taught.save(path := tmp_path / "kinds.judge")
    command = ["run", f"{__file__}:name_kind", "--input", "-", "--model", f"learned:{path}"]
    done = invoke(command, input='"a giraffe"')
    assert (done.exit_code, json.loads(done.stdout)) == (0, "ANIMAL")
    path.write_text("text,label")
    done = invoke(command, input='"a giraffe"')
    assert done.exit_code == 1 and "was not written by `Learned.save`" in done.stderr


@needs_model
async def test_a_durable_run_keeps_its_answer_when_the_judge_learns_again(taught, tmp_path):
    def durable(model):
        flow = together(judge(alive), wait_for(bool, "Go on?"))
        return Durable(flow, takes=str, runtime=Runtime(system_one=model), path=tmp_path / "runs")

    [wait] = (await durable(taught).start("run", "a cat")).waits
    contrary = Learned().learn(alive, [Example(it.input, not it.expected) for it in ALIVE])
    resumed = await durable(contrary).answer("run", wait.id, True)
    assert resumed == Finished((await answer(taught, alive, "a cat"), True))


@needs_model
def test_a_damaged_file_is_refused_or_unharmed(taught, tmp_path):
    taught.save(path := tmp_path / "judge")
    whole, draw = path.read_bytes(), random.Random(0)
    for place in draw.sample(range(len(whole)), 150):
        path.write_bytes(whole[:place])
        with pytest.raises(ConfigError, match="damaged"):
            Learned.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            Learned.load(path).save(path)
        except ConfigError as error:
            assert "damaged" in str(error)
        else:
            assert path.read_bytes() == whole


@needs_model
def test_saving_over_a_private_file_keeps_it_private(taught, tmp_path):
    (path := tmp_path / "judge").touch(0o600)
    taught.save(path)
    assert path.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [path]


@needs_model
def test_a_newer_file_and_a_missing_one_say_so(taught, tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("learned.json", json.dumps({"version": 2}))
    with pytest.raises(ConfigError, match=r"version 2 .* upgrade"):
        Learned.load(tmp_path / "newer")
    with pytest.raises(ConfigError, match="No such file"):
        Learned.load(tmp_path / "none")
    with pytest.raises(ConfigError, match=r"can't save .* No such file"):
        taught.save(tmp_path / "none" / "judge")


@needs_model
async def test_the_model_can_be_in_a_folder_and_that_can_move(taught, folder, tmp_path):
    Learned(folder).learn(kind, KINDS).save(path := tmp_path / "judge")
    moved = folder.rename(tmp_path / "moved")
    with pytest.raises(PreflightError, match=r"has no .*model\.onnx"):
        await answer(Learned.load(path), kind, "a cat")
    found = Learned.load(path, model=moved)
    assert await answer(found, kind, "a cat") == await answer(taught, kind, "a cat")


@needs_model
def test_another_embedding_model_is_refused(taught, folder, tmp_path):
    taught.save(tmp_path / "judge")
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_bytes(tokenizer.read_bytes().replace(b'"tiger"', b'"tigre2"'))
    with pytest.raises(ConfigError, match="another embedding model"):
        Learned.load(tmp_path / "judge", model=folder)


@needs_model
def test_a_broken_model_is_refused(folder):
    (folder / "model_quantized.onnx").write_bytes(b"not a network")
    with pytest.raises(ConfigError, match="can't embed text with"):
        Learned(folder).learn(kind, KINDS)


@needs_model
def test_learning_uses_one_blas_thread_and_then_restores_the_count(monkeypatch):
    from threadpoolctl import threadpool_info, threadpool_limits

    from agentic.providers.learned import training

    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during, minimize = set(), training.minimize

    def watched(*given, **named):
        during.update(threads())
        return minimize(*given, **named)

    monkeypatch.setattr(training, "minimize", watched)
    with threadpool_limits(2, "blas"):
        Learned().learn(kind, KINDS)
        assert (during, threads()) == ({1}, {2})
