"""The book's files: where they are, what they list, and a chapter's parameters."""

import ast
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jupytext
import yaml
from nbformat import NotebookNode, ValidationError

PROSE_KEY = "singular_bayes_prose"  # in a kept notebook's cell: its prose before and after filling in
REFERENCES_TAG = "references"  # of the cell that a kept notebook ends with, which each run writes anew
PUBLISHED = "published"  # the folder of the results that a rerun is compared with
_ORDER = "longest_first"
_PAPERS = ("chapters/variational_bayes/", "chapters/covariate_shift/")


class BookError(ValueError):
    """The build cannot go on; the message names the chapter and the cause."""


def default_root() -> Path:
    """Inside the package when installed from a wheel; otherwise the checkout."""
    packaged = Path(__file__).parent / "source"
    return packaged if packaged.exists() else Path(__file__).parents[4]


@dataclass(frozen=True)
class Chapter:
    name: str  # as in _toc.yml
    path: Path

    def text(self) -> str:
        return self.path.read_text(encoding="utf-8-sig")

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix == ".ipynb" or "```{code-cell}" in self.text()

    def notebook(self) -> NotebookNode:
        try:
            notebook = jupytext.reads(self.text(), fmt="ipynb" if self.path.suffix == ".ipynb" else "md:myst")
        except (ValueError, AttributeError, ValidationError) as error:
            raise BookError(f"{self.path} is not a notebook: {error}") from None
        notebook.cells = [cell for cell in notebook.cells if REFERENCES_TAG not in cell.metadata.get("tags", [])]
        for cell in notebook.cells:
            # Prose that an earlier run filled in goes back to its placeholders, unless the reader has edited it.
            prose = cell.metadata.pop(PROSE_KEY, None)
            if prose and prose["filled"] == cell.source:
                cell.source = prose["template"]
        notebook.metadata = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python 3"}}
        return notebook

    def _assigned(self, tag: str) -> list[dict[str, Any]]:
        """The values in each cell with this tag."""
        cells = [cell for cell in self.notebook().cells if tag in cell.metadata.get("tags", [])]
        try:
            bodies: list[list[Any]] = [ast.parse(cell.source).body for cell in cells]
            return [{each.targets[0].id: ast.literal_eval(each.value) for each in body} for body in bodies]
        except (SyntaxError, ValueError, AttributeError):
            # A derived value would keep its old number when its input is overridden.
            raise BookError(f"{self.name}: the {tag} cell may hold only `name = literal` lines") from None

    def earlier_overrides(self) -> dict[str, Any]:
        """Those that an executed notebook carries from the run that made it."""
        return {name: value for cell in self._assigned("injected-parameters") for name, value in cell.items()}

    def parameters(self, overrides: dict[str, Any] | None = None) -> dict[str, Any]:
        """The parameters cell's values with `overrides` applied, since papermill only warns of unknown names."""
        cells = self._assigned("parameters")
        if len(cells) != 1:
            raise BookError(f"{self.name}: a notebook needs exactly one cell tagged `parameters`")
        defaults = cells[0]
        for name in overrides or {}:
            if name not in defaults:
                raise BookError(f"{self.name}: unknown parameter {name!r}; it has {', '.join(defaults)}")
        return defaults | (overrides or {})

    def typed(self, texts: dict[str, str]) -> dict[str, Any]:
        """Overrides from the command line, each read in the light of the value that it replaces."""
        self.parameters(texts)  # refuses unknown names
        defaults = self.parameters()
        return {name: _typed(name, text, defaults[name]) for name, text in texts.items()}


def _typed(name: str, text: str, default: Any) -> Any:
    try:
        value = ast.literal_eval({"true": "True", "false": "False", "inf": "1e999"}.get(text, text))
    except (ValueError, SyntaxError, TypeError):
        if isinstance(default, str | None):
            return text
        raise BookError(f"{name} needs a Python literal such as {default!r}, not {text!r}") from None
    return text if isinstance(default, str) and not isinstance(value, str | None) else value


def _contents(root: Path) -> Any:
    return yaml.safe_load((root / "_toc.yml").read_text(encoding="utf-8"))


def part_titles(root: Path) -> dict[str, str]:
    """By the name of the chapter that opens each part. A part need not have one."""
    return {part["chapters"][0]["file"]: part["caption"] for part in _contents(root)["parts"] if "caption" in part}


def chapters(root: Path) -> list[Chapter]:
    contents = _contents(root)
    names = [contents["root"]]
    for part in contents["parts"]:
        for entry in part["chapters"]:
            names += [page["file"] for page in [entry, *entry.get("sections", [])]]
    return [Chapter(name, root / f"{name}.md") for name in names]


def papers(root: Path) -> list[Chapter]:
    """The chapters of Parts I and II."""
    return [chapter for chapter in chapters(root) if chapter.name.startswith(_PAPERS)]


def find(root: Path, name: str) -> Chapter:
    """By its name in _toc.yml, or as a path to a MyST or Jupyter notebook."""
    if name.endswith((".md", ".ipynb")) and Path(name).is_file():
        known = {chapter.path.resolve(): chapter for chapter in chapters(root)}
        return known.get(Path(name).resolve(), Chapter(str(Path(name).with_suffix("")), Path(name)))
    notebooks = {chapter.name: chapter for chapter in chapters(root) if chapter.is_notebook}
    if name.removesuffix(".md") not in notebooks:
        raise BookError(f"there is no notebook {name!r}. The notebooks are:\n  " + "\n  ".join(notebooks))
    return notebooks[name.removesuffix(".md")]


def _profiles(root: Path) -> dict[str, Any]:
    return tomllib.loads((root / "chapters/profiles.toml").read_text(encoding="utf-8"))


def longest_first(root: Path, notebooks: list[Chapter]) -> list[Chapter]:
    """So that no core is left with a long chapter at the end."""
    places = {name: place for place, name in enumerate(_profiles(root).get(_ORDER, []))}
    return sorted(notebooks, key=lambda chapter: places.get(chapter.name, len(places)))


def profile(root: Path, name: str) -> dict[str, dict[str, Any]]:
    """Overrides by chapter. The profile `paper` is the notebooks' own values."""
    profiles: dict[str, Any] = {"paper": {}} | _profiles(root)
    profiles.pop(_ORDER, None)
    if name not in profiles:
        raise BookError(f"unknown profile {name!r}; choose from {', '.join(profiles)}")
    unknown = profiles[name].keys() - {chapter.name for chapter in chapters(root)}
    if unknown:
        raise BookError(f"{min(unknown)}: profiles.toml names a chapter that _toc.yml does not")
    return profiles[name]
