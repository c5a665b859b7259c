"""The estimator's state in a pickle, and from the pickles of earlier releases."""

from typing import Any

import numpy as np

from singular_bayes.variational.families._registry import COMPONENTS, family_name

_NAMES = {kind: name for name, kind in COMPONENTS.items()}
_BEFORE_VERSION_2: dict[str, Any] = {"family": "normal", "compiled": "auto", "missing": "error", "resolution": 0}


def stored_state(state: dict[str, Any]) -> dict[str, Any]:
    """Built-in components are stored by name, since their classes are private."""
    kind = state.get("components_type_")
    return state | {"components_type_": _NAMES[kind]} if kind in _NAMES else state


def loaded_state(stored: dict[str, Any]) -> dict[str, Any]:
    state = _BEFORE_VERSION_2 | stored
    if "weights_" not in state:  # it was never fitted
        return state
    if "family" not in stored:  # format version 1, which had only these two structures
        state["covariance_type_"] = "identity" if np.isinf(state["degrees_of_freedom_"]).all() else "full"
        state["resolution_"] = np.zeros_like(state["means_"][0])
    if "resolution_" in state:
        state.setdefault("uneven_steps_", {})
    if "components_type_" not in stored:  # format versions 1 and 2
        private_class = state.pop("_components_type", None)
        state["components_type_"] = state["covariance_type_"] or private_class
        state["findings_"] = ()
    kind = COMPONENTS.get(state["components_type_"], state["components_type_"])
    state |= {"components_type_": kind, "family_": family_name(kind)}
    return {"tail_index_": np.inf} | state if state["family_"] == "normal" else state
