"""A Jupyter kernel that runs one chapter after another, and so imports and loads the library only once."""

import copy
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import papermill
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from singular_bayes._runner import STATUS_FILE

# No chapter may see the names or the plot settings that an earlier one left.
# What survives is modules and compiled code, which later searches for garbage may skip.
_RESET = """
get_ipython().reset()
import gc, matplotlib
matplotlib.rc_file_defaults()
gc.collect()
gc.freeze()
del gc, matplotlib
"""


class _Manager(KernelManager):
    """Papermill opens a client for each notebook, and closes it only if the kernel is its own."""

    last_client: Any = None

    def client(self, **options: Any) -> Any:
        self.last_client = super().client(**options)
        return self.last_client

    def close_client(self) -> None:
        if self.last_client:
            self.last_client.stop_channels()
            self.last_client = None


class Kernel:
    def __init__(self, stem: Path, environment: dict[str, str]) -> None:
        """Its files' paths begin with `stem`. The process starts with the first chapter."""
        self._status_file = stem.with_suffix(".progress")
        self._chapter = ""
        # With no kernel folders, "python3" is this very interpreter. Socket files cannot collide as ports can.
        sockets = {"transport": "ipc", "ip": str(stem)} if os.name == "posix" else {}
        self._manager = _Manager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
            **sockets,
        )
        assert self._manager.kernel_spec is not None
        self._manager.kernel_spec.env = environment | {STATUS_FILE: str(self._status_file)}

    def execute(self, name: str, notebook: NotebookNode, parameters: dict[str, Any]) -> NotebookNode:
        notebook = copy.deepcopy(notebook)
        notebook.cells.append(new_code_cell(_RESET))
        self._chapter = name
        try:
            executed = papermill.execute_notebook(
                notebook, None, parameters, kernel_name="python3", progress_bar=False, km=self._manager
            )
        finally:
            self._chapter = ""
            self._manager.close_client()
        executed.cells.pop()
        return executed

    def status(self) -> str:
        progress = self._status_file.read_text(encoding="utf-8") if self._status_file.exists() else ""
        return f"{self._chapter} {progress}".strip()

    def kill(self) -> None:
        """End the kernel and its workers. joblib's resource tracker then tidies up and leaves by itself."""
        pid = getattr(self._manager.provisioner, "pid", None)
        if pid:
            with suppress(psutil.Error):
                kernel = psutil.Process(pid)
                for process in [*kernel.children(recursive=True), kernel]:
                    with suppress(psutil.Error):
                        process.terminate()

    def close(self) -> None:
        self.kill()
        if self._manager.has_kernel:
            self._manager.shutdown_kernel(now=True)
