"""Where the book came from: its commit, how to cite it, and links into its repository."""

import datetime
import json
import re
import subprocess
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import yaml

from singular_bayes._app.book.sources import BookError, default_root

_ADDRESS = re.compile(r"https://(?P<host>[\w.-]+)/(?P<path>[\w.-]+(?:/[\w.-]+?)+?)(?:\.git)?/?")


def commit(root: Path) -> str:
    if (root / ".git").exists():
        command = ["git", "describe", "--always", "--exclude=*", "--abbrev=40", "--dirty= (with uncommitted changes)"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or "none yet"
    origin = json.loads(distribution("singular-bayes").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "not recorded in this installation")


@dataclass(frozen=True)
class Repository:
    host: str
    path: str
    revision: str

    @classmethod
    def at(cls, address: str, root: Path) -> "Repository":
        parts = _ADDRESS.fullmatch(address)
        if not parts:
            raise BookError(f"--repository must be a web address such as https://HOST/OWNER/NAME, not {address!r}")
        known = re.match(r"[0-9a-f]{40}", commit(root))
        return cls(parts["host"], parts["path"], known[0] if known else "HEAD")

    @property
    def address(self) -> str:
        return f"https://{self.host}/{self.path}"

    def links(self, chapter: str, is_notebook: bool) -> str:
        text = f"[See this page's source]({self.address}/blob/{self.revision}/{chapter}.md)"
        on_binder = {"github.com": f"gh/{self.path}", "gitlab.com": f"gl/{self.path.replace('/', '%2F')}"}
        if is_notebook and self.host in on_binder:
            binder = f"https://mybinder.org/v2/{on_binder[self.host]}/{self.revision}?labpath={chapter}.md"
            text += f", or [open it in Binder]({binder})"
        return f"{text}."


def citation_file(root: Path, repository: Repository | None) -> dict[str, Any]:
    """CITATION.cff, with what only a build knows: its date, its commit and its address."""
    folder = root if (root / "CITATION.cff").exists() else default_root()
    fields = yaml.safe_load((folder / "CITATION.cff").read_bytes())
    fields |= {"date-released": datetime.date.today(), "commit": commit(root)}
    return fields | ({"repository-code": repository.address} if repository else {})


def citation(root: Path, repository: Repository | None) -> str:
    """As a sentence and in BibTeX, from `citation_file`."""
    cited = citation_file(root, repository)
    names = (each.get("name") or f"{each['given-names']} {each['family-names']}" for each in cited["authors"])
    authors = " and ".join(names)
    year = cited["date-released"].year
    text = f"> {authors} ({year}). *{cited['title']}*, version {cited['version']}, commit `{cited['commit']}`."
    fields = {"author": f"{{{authors}}}", "title": f"{{{cited['title']}}}", "year": year}
    fields["note"] = f"Version {cited['version']}, commit {cited['commit']}"
    if repository:
        text += f" <{repository.address}>"
        fields["url"] = repository.address
    entry = "".join(f",\n  {name} = {{{value}}}" for name, value in fields.items())
    return f"{text}\n\n```bibtex\n@misc{{singular_bayes{entry}\n}}\n```"
