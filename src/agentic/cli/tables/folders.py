"""A folder, each of whose files is an input."""

import os
from collections.abc import Iterator
from mimetypes import guess_type
from pathlib import Path, PurePosixPath

from agentic.cli.field_names import folded, matches, records_of
from agentic.cli.tables.columns import InputField, LabelReader, fields_of
from agentic.cli.tables.options import TableOptions
from agentic.cli.tables.table import LabelColumn, Table, listed, refusal, tell
from agentic.cli.values import FlowTypes, text_of
from agentic.contracts import Document, Image
from agentic.contracts.graph import Anything, Converted, Node, OneOf, Scalar, bare
from agentic.errors import DecodeError
from agentic.recording.lines import HEADER

_KINDS = dict.fromkeys((".png", ".jpg", ".jpeg", ".gif", ".webp"), "image") | {".pdf": "PDF"}
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")
_RECORDING = HEADER.decode()
_NAME_FIELDS = {"file": "file", "path": "file", "name": "name", "filename": "name"}
_CONTENT_FIELDS = ("text", "content", "contents", "body", "document")


class FolderTable(Table):
    """The files at any depth that the input's type can hold, in the order of their names."""

    unit: str = "file"

    def __init__(
        self, path: Path, types: FlowTypes, options: TableOptions, label: LabelColumn | None
    ) -> None:
        self._root = path if path.is_dir() else path.parent
        self._reader, node = types.reader, types.compiled.node
        self._field = None if _classes_for(node) else _content_field(node)
        self._classes = _classes_for(self._field.node if self._field else node)
        if options.columns or not self._classes:
            raise refusal(
                f"a folder has no columns, and its files can't be read as {self._reader.name}: "
                "the flow must take str, Document or Image, or a record with one such field"
                if not self._classes
                else "a folder has no columns to choose from: leave out --column"
            )
        top = [f.path[0] for f in fields_of(node) if self._field and f.path != self._field.path]
        self._named = {key: _NAME_FIELDS[folded(key)] for key in top if folded(key) in _NAME_FIELDS}
        self._label = label and (_column(label.name), LabelReader(label, options))
        self.kept: tuple[str, ...] = tuple(n for n in map(_column, options.keep) if n != "file")
        own = Path(options.output).resolve() if options.output else None
        names = sorted(_walk(path)) if path.is_dir() else [path.name]
        names = [name for name in names if own is None or (self._root / name).resolve() != own]
        kinds = {name: self._kind_of(name) for name in names}
        self._files = {name: kind for name, kind in kinds.items() if kind in self._classes}
        self.size: int | None = len(self._files)
        if others := [name for name in names if name not in self._files]:
            takes = f"the flow takes {' or '.join(self._classes)} files"
            if "PDF" not in self._classes and any(kinds[name] == "PDF" for name in others):
                takes += " (for PDFs, its input must be a Document)"
            if not self._files:
                raise refusal(f"{takes}, but {path} has only {listed(others)}")
            tell(f"Skipping {listed(others)}, as {takes}.")

    def raw_rows(self) -> Iterator[tuple[str, tuple[str, bytes | OSError]]]:
        for name in self._files:
            try:
                yield name, (name, (self._root / name).read_bytes())
            except OSError as error:
                yield name, (name, error)

    def read(
        self, raw: tuple[str, bytes | OSError], kept: dict[str, object]
    ) -> tuple[object, object]:
        name, data = raw
        file = PurePosixPath(os.fsencode(name).decode(errors="replace"))
        columns = {"file": str(file), "name": file.name, "folder": str(file.parent).strip(".")}
        kept.update((column, columns[column]) for column in self.kept)
        if isinstance(data, OSError):
            raise data
        if not data.strip():
            raise DecodeError("the file is empty")
        kind = self._files[name]
        cls = self._classes[kind]
        content: Image | Document | None = None
        if issubclass(cls, Image):
            content = cls.from_file(self._root / name)
        elif issubclass(cls, Document):
            is_text = kind == "text" and file.suffix.lower() != ".md"
            media_type = "text/plain" if is_text else None
            content = cls.from_bytes(data, media_type=media_type, name=file.name)
        given: object = content or text_of(data).replace("\r\n", "\n")
        if self._field:
            given = {self._field.path[0]: given} | {k: columns[c] for k, c in self._named.items()}
        return self._reader.accept(given), self._label and self._label[1](columns[self._label[0]])

    def _kind_of(self, name: str) -> str:
        """Whether a file is "text", a "PDF" or an "image". Text that isn't UTF-8 is refused."""
        suffix = PurePosixPath(name).suffix.lower()
        if suffix in _KINDS or "text" not in self._classes:
            return _KINDS.get(suffix, "")
        is_text = (guess_type(f"file{suffix}")[0] or "").startswith("text/") or suffix == ".md"
        try:
            with open(self._root / name, encoding="utf-8") as file:
                while piece := file.read(1 << 16):
                    if piece.startswith(_RECORDING):  # Such as this job's own --store.
                        return ""
                    if "\0" in piece:
                        raise UnicodeError
        except UnicodeError:
            if is_text:
                raise refusal(f"{self._root / name} is not in UTF-8: save it as UTF-8") from None
            return ""
        except OSError:
            pass  # It fails its own row.
        return "text"


def takes_file(node: Node, path: Path) -> bool:
    """Whether `path` is a PDF, an image or a text that `node` holds as an attachment."""
    kind = _KINDS.get(path.suffix.lower(), "text" if path.suffix.lower() in (".txt", ".md") else "")
    field = None if _classes_for(node) else _content_field(node)
    return _classes_for(field.node if field else node).get(kind, str) is not str


def _classes_for(node: Node) -> dict[str, type]:
    """For each kind of file that `node` takes, the class that holds it."""
    match node := bare(node):
        case OneOf():
            each = [_classes_for(member.node) for member in node.members]
            return {k: v for one in sorted(each, key=len, reverse=True) for k, v in one.items()}
        case Converted(cls=type() as cls) if issubclass(cls, Image):
            return {"image": cls}
        case Converted(cls=type() as cls) if issubclass(cls, Document):
            return {"text": cls, "PDF": cls}
        case Converted():
            return _classes_for(node.inner)
        case Anything():
            return {"text": str, "PDF": Document, "image": Image}
        case Scalar(cls=cls) if cls is str:
            return {"text": str}
        case _:
            return {}


def _content_field(node: Node) -> InputField | None:
    """The field that holds a file. The record's other fields must be its name, or optional."""
    fields = [f for f in fields_of(node) if len(f.path) == 1 and len(records_of(node)) == 1]
    named = [f for f in fields if folded(f.path[0]) in _NAME_FIELDS and _is_text(f.node)]
    others = [field for field in fields if field not in named]
    required = [field for field in others if not field.optional]
    media = [field for field in others if _classes_for(field.node) and not _is_text(field.node)]
    usual = [field for field in others if matches(_CONTENT_FIELDS, field.path)]
    found = required or media or usual or others
    return found[0] if len(found) == 1 else None


def _is_text(node: Node) -> bool:
    return _classes_for(node) == {"text": str}


def _column(name: str) -> str:
    for column in matches([name], ("file", "name", "folder")):
        return column
    raise refusal(f'a folder has no column {listed([name])}: it has "file", "name" and "folder"')


def _walk(root: Path) -> Iterator[str]:
    def shown(name: str) -> bool:
        return not name.startswith((".", "~$")) and name.lower() not in _SYSTEM_FILES

    def refuse(error: OSError) -> None:
        raise refusal(f"{error.filename}: {error.strerror}")

    for folder, folders, files in os.walk(root, onerror=refuse):
        folders[:] = filter(shown, folders)
        paths = (Path(folder, name) for name in files if shown(name))
        yield from (path.relative_to(root).as_posix() for path in paths if path.is_file())
