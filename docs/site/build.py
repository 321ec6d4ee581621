"""Build the manual as a site, in build/site/html. A warning or an undocumented name is an error.

    uv run --group docs docs/site/build.py

The pages are copied with the repository's layout, so their links hold in both places.
"""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import griffe

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build" / "site"
PAGES = BUILD / "pages"

INDEX_ROW = re.compile(r"^\| `(agentic[\w.]*)` \|", re.MULTILINE)
FILE_LINK = re.compile(r"\[(?P<text>[^\[\]]+)\]\((?P<path>[\w./-]+)(?<!\.md)\)")
TOPICS = {
    "Flows": ["flow"],
    "Questions": ["questions"],
    "Types": ["contracts"],
    "Chats": ["chat"],
    "Running": ["runtime", "recording", "usage", "errors"],
    "Describing": ["describe"],
}
"""`agentic` has too many names for one page, so they go by the package that defines them."""

PARTLY_PUBLIC = {"agentic.contracts": ["Plain", "plain_of", "shape_of", "show"]}
INTERNAL_MEMBERS = {
    "Agentic": ["depth", "derived", "node", "size"],
    "Anthropic": ["dialect", "service"],
    "Case": ["flow", "matches"],
    "Exchange": ["native"],
    "Items": ["reverse"],
    "Jev": ["service"],
    "OpenAI": ["dialect", "service"],
    "OpenAICompatible": ["dialect", "service"],
    "OpenAIDecisions": ["service"],
    "Questions": ["asked", "gives", "read"],
    "Runtime": ["live"],
    "Shape": ["lenient", "released_schema", "restated"],
    "Site": ["is_named", "is_tool", "node"],
    "Store": ["replays", "stack"],
}
"""These have no underscore only because the library's other packages use them."""
PROVIDER_HOOKS = ["candidates", "faults", "identify", "is_test_double"]
"""Only a runtime calls these, so they are shown once, under `Provider`."""
NOT_CONSTRUCTED = {
    *("Agentic", "Case", "Chat", "Questions", "Shape", "Tool", "Value"),
    *("Answers", "Invented", "Scripted"),
}
"""Users get these from functions, so their constructors are left out."""

Name = griffe.Object | griffe.Alias


def write(path: str | Path, text: str) -> None:
    (PAGES / path).parent.mkdir(parents=True, exist_ok=True)
    (PAGES / path).write_text(text, encoding="utf-8")


def copy_page(page: Path) -> None:
    """Copy a page, and give each source file that it links to a page of its own."""

    def relink(link: re.Match[str]) -> str:
        file = (page.parent / link["path"]).resolve()
        if not file.is_file():  # A folder has no page. The manual's tests report a broken link.
            return link["text"] if file.is_dir() else link[0]
        path, source = file.relative_to(ROOT).as_posix(), file.read_text(encoding="utf-8")
        top = f"---\nsearch:\n  exclude: true\n---\n\n# {path}"
        write(f"{path}.md", f"{top}\n\n``````{file.suffix[1:] or 'text'}\n{source}``````\n")
        return f"[{link['text']}]({link['path']}.md)"

    text = FILE_LINK.sub(relink, page.read_text(encoding="utf-8"))
    # GitHub needs a pipe in a table's code to be escaped, but here the backslash would show.
    text = re.sub(r"(?m)^\|.*", lambda row: row[0].replace(r"\|", "|"), text)
    write(page.relative_to(ROOT), text)


def exports(module: griffe.Module, modules: list[str]) -> Iterator[Name]:
    if module.exports is None:
        raise SystemExit(f"{module.path} is in the reference, so it needs an __all__")
    for name in PARTLY_PUBLIC.get(module.path) or map(str, module.exports):
        member = module[name]
        if member.path not in modules:
            # A package may have a function and a submodule of one name, as `agentic.describe` is.
            yield member[name] if member.is_module else member


def members(name: Name) -> list[Name]:
    """A class's public members, its own before those that it inherits."""
    hidden = INTERNAL_MEMBERS.get(name.name, [])
    if name.is_class and name.name != "Provider" and "identify" in name.all_members:
        hidden = hidden + PROVIDER_HOOKS
    found = {**name.members, **name.all_members} if name.is_class else {}
    shown = [key for key in found if key == "__rshift__" or not key.startswith("_")]
    return [found[key] for key in shown if key not in hidden]


def undocumented(name: Name) -> list[str]:
    """The name, its methods and its properties, wherever one has no docstring."""
    code = [it for it in members(name) if it.is_function or "property" in it.labels]
    return [it.path for it in [name, *code] if it.docstring is None]


def entry(name: Name) -> str:
    is_error = name.is_class and any(base.name == "AgenticError" for base in name.mro())
    is_received = is_error or name.path.startswith("agentic.events.")
    has_signature = name.is_class and not is_received and name.name not in NOT_CONSTRUCTED
    shown = [it for it in members(name) if not (is_error and it.inherited)]
    # A field with no docstring is in the class's signature already, as is each default.
    signature = name.parameters if has_signature else []
    listed = [it.name for it in shown if it.docstring or it.name not in signature]
    options = {
        "members": listed or False,  # An empty list would mean all of them.
        "inherited_members": bool(listed),
        "merge_init_into_class": has_signature,
        "show_attribute_values": not name.is_class,
        "show_bases": is_error,
    }
    return f"::: {name.path}\n    options: {json.dumps(options)}\n\n"


def entries(names: list[Name]) -> str:
    return "".join(map(entry, names))


def write_reference(package: griffe.Module) -> list[Name]:
    """Write the pages of each module that docs/reference.md lists, and link that page to them."""
    index = (PAGES / "docs/reference.md").read_text(encoding="utf-8")
    modules = INDEX_ROW.findall(index)
    public: list[Name] = []
    for path in modules:
        module = package.modules_collection[path]
        names = list(exports(module, modules))
        public += names
        text = f"# {path}\n\n{module.docstring.value}\n\n"
        if module is package:
            for topic, homes in TOPICS.items():
                own = [name for name in names if name.canonical_path.split(".")[1] in homes]
                page = f"{topic.lower()}.md"
                write(f"reference/{page}", f"# {topic}\n\nFrom `agentic`.\n\n{entries(own)}")
                links = ", ".join(f"[`{name.name}`]({page}#{name.path})" for name in own)
                text += f"## {topic}\n\n{links}\n\n"
        else:
            text += entries(names)
        write(f"reference/{path}.md", text)
    write("docs/reference.md", INDEX_ROW.sub(r"| [`\1`](../reference/\1.md) |", index))
    return public


def pages_in(nav: object) -> Iterator[str]:
    if isinstance(nav, str):
        yield nav
    elif isinstance(nav, dict | list):
        for item in nav.values() if isinstance(nav, dict) else nav:
            yield from pages_in(item)


def main() -> None:
    shutil.rmtree(BUILD, ignore_errors=True)
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        copy_page(page)
    public = write_reference(griffe.load("agentic", search_paths=[ROOT / "src"]))
    shutil.copy(HERE / "style.css", PAGES)
    config = Path(shutil.copy(HERE / "zensical.toml", BUILD))
    command = [sys.executable, "-m", "zensical", "build", "--strict"]
    failed = subprocess.run(command, cwd=BUILD).returncode

    nav = set(pages_in(tomllib.loads(config.read_text(encoding="utf-8"))["project"]["nav"]))
    written = [*PAGES.glob("docs/*.md"), *PAGES.glob("reference/*.md")]
    unlisted = {page.relative_to(PAGES).as_posix() for page in written} - nav
    html = "".join(page.read_text("utf-8") for page in BUILD.glob("html/reference/*.html"))
    faults = [
        *(f"{page} is not in the nav of docs/site/zensical.toml" for page in sorted(unlisted)),
        *(
            f"{page} is in the nav, but doesn't exist"
            for page in nav
            if not (PAGES / page).exists()
        ),
        *(f"{path} has no docstring" for name in public for path in undocumented(name)),
        *(f"{it.path} is not in the reference" for it in public if f'id="{it.path}"' not in html),
    ]
    if failed or faults:
        raise SystemExit("\n".join(faults) or failed)
    print(f"{len(public)} public names. Open {BUILD / 'html' / 'index.html'}")


if __name__ == "__main__":
    main()
