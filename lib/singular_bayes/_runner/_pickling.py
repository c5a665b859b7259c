"""Pickling a task: to send it to workers, and to give it a key in the cache."""

import functools
import hashlib
import io
import site
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from singular_bayes._core import source
from singular_bayes._core.findings import report

# An installer names each package's record after its version, as in numpy-2.1.0.dist-info.
_VERSIONS = sorted({record.name for folder in sys.path for record in Path(folder).glob("*.*-info")})
_ENVIRONMENT = repr([source.DIGEST, sys.version, _VERSIONS]).encode()
_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_MEMOISED = type(functools.cache(print))


def _memoised(function: Callable[..., Any], settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.random.Generator | np.random.RandomState):
            report(
                "uncontrolled_randomness",
                "the task holds a random generator, whose numbers each worker would repeat; draw from its rng",
            )
        # These pickle by name, and a worker cannot find a notebook's names.
        if isinstance(value, _MEMOISED) and value.__module__ == "__main__":
            return _memoised, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def packed(task: object) -> bytes:
    """In a form that plain `pickle` can load, as some of joblib's backends need."""
    buffer = io.BytesIO()
    _Packer(buffer).dump(task)
    return buffer.getvalue()


def _is_readers(name: str, module: ModuleType) -> bool:
    members = getattr(module, "__dict__", {})  # asking for an attribute would load a lazy module
    file = members.get("__file__")
    is_installed = not file or file.startswith(_INSTALLED) or name.partition(".")[0] == "singular_bayes"
    return not is_installed and members.get("__name__") == name and name not in ("__main__", "__mp_main__")


class _Imports:
    """Each chunk asks about thousands of modules, which have seldom changed since the last one did."""

    def __init__(self, loaded: dict[str, Any]) -> None:
        self.loaded = loaded
        modules = [(name, module) for name, module in loaded.items() if isinstance(module, ModuleType)]
        self.readers = sorted((name, module) for name, module in modules if _is_readers(name, module))


_imports = _Imports({})


def readers_modules() -> dict[str, ModuleType]:
    """Those that are loaded from files which no version number covers."""
    global _imports
    loaded = sys.modules.copy()
    if loaded != _imports.loaded:
        _imports = _Imports(loaded)
    return dict(_imports.readers)


class _KeyPickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.words: set[str] = set()  # every name that the pickled code uses

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # Without its place: a notebook cell's file name changes with each kernel.
            self.words.update(word for name in value.co_names for word in name.split("."))
            signature = (value.co_argcount, value.co_kwonlyargcount, value.co_flags)
            names = (value.co_names, value.co_varnames, value.co_freevars)
            return str, (value.co_code, value.co_consts, value.co_exceptiontable, signature, names)
        if isinstance(value, _MEMOISED):
            return str, (value.__wrapped__,)
        return super().reducer_override(value)


def fingerprint(task: object) -> str | None:
    """A hash of the environment and of the task, with the reader's code and values in it. None if it has no pickle."""
    modules = readers_modules()
    # Pickled by name, a reader's function would keep its key when edited.
    registered = [modules[name] for name in modules.keys() - cloudpickle.list_registry_pickle_by_value()]
    for module in registered:
        cloudpickle.register_pickle_by_value(module)
    buffer = io.BytesIO()
    pickler = _KeyPickler(buffer)
    try:
        pickler.dump(task)
        # A function holds no reference to a module that it imports as it runs, but it does name it.
        while named := [name for name in modules if name.rpartition(".")[2] in pickler.words]:
            pickler.dump([modules.pop(name) for name in named])
    except Exception:  # an open file, a lock or a pointer: each refuses with an error of its own
        return None
    finally:
        for module in registered:
            cloudpickle.unregister_pickle_by_value(module)
    return hashlib.sha256(_ENVIRONMENT + buffer.getvalue()).hexdigest()[:32]
