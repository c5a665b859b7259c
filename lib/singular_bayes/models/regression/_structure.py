"""What the library may know of a regression's function, beyond its values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes.models._batched import Signature
from singular_bayes.models.regression._limit import LimitProblem, Split

_SIGNATURE = Signature(
    "the model's function",
    "It must take (x, w) in that order, with a row of all the parameters in w for each member of a batch, use NumPy "
    "throughout, and return (batch, n) or (batch, n, outputs), as in: lambda x, w: w[:, :1] * np.exp(w[:, 1:2] * x). "
    "Give a single input as x of shape (n,).",
    may_write=True,
    most_axes=3,
)


class Factorisation(NamedTuple):
    """The exact route, for f = a h(u, x) or f = h(u, x): a integrates out, and u is left to quadrature."""

    basis: Callable[[Array, Array], Array]  # h, from u and x to (len(u), len(x))
    # From x, each point's precision, and that times y: a compiled record whose `sums(u)` weighs h^2 and h y.
    kernel: Callable[[Array, Array, Array], tuple]
    linear_in_u: bool = False  # h = u x, so u too is normal given a


class Structure(ABC):
    """f(x, w), called as a user's function is. The defaults know nothing of it."""

    needs_validation = False
    is_linear_in_x = False

    @abstractmethod
    def __call__(self, x: Array, w: Array) -> Any: ...

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    def input_shape(self) -> tuple[int, ...] | None:
        """Of one input, if it is known."""
        return None

    @property
    def factorisation(self) -> Factorisation | None:
        return None

    def coefficient(self) -> tuple[float, int]:
        """The learning coefficient and its multiplicity, for the true function zero."""
        raise ValueError("no formula is known for this model; sb.learning_coefficient estimates it from data")

    @abstractmethod
    def split(self, problem: LimitProblem) -> Split:
        """The learning coefficient at this true function, split over directions; or else call `no_limit`."""

    def condensed(self, x: Array, weights: Array) -> tuple[Array, Array]:
        """Inputs and weights, fewer if possible, with about the same weighted sum of f(x, w) f(x, v) for any w, v."""
        if not self.is_linear_in_x:
            return x, weights
        axes = np.linalg.qr(np.sqrt(weights)[:, None] * x.reshape(len(x), -1)).R
        return axes.reshape(-1, *x.shape[1:]), np.ones(len(axes))

    def blocks(self, x: Array, w: Array) -> Iterator[Array]:
        """f for a few rows of `w` at a time. Use or copy each block before asking for the next."""
        return _SIGNATURE.blocks(self, (x,), w)

    def defined_blocks(self, x: Array, w: Array) -> Iterator[Array]:
        """`blocks`, for predictions, in which a NaN has no meaning."""
        done = 0
        for block in self.blocks(x, w):
            if np.isnan(block.min()):
                row, point = np.argwhere(np.isnan(block))[0, :2]
                raise ValueError(f"the model's function returned NaN at x = {x[point]} and w = {w[done + row]}")
            done += len(block)
            yield block

    def merged_blocks(self, x: Array, w: Array, noise_std: float) -> Iterator[tuple[Array, Array]]:
        """`defined_blocks`, in which one row may stand for several nearly equal ones. Each comes with those counts."""
        for block in self.defined_blocks(x, w):
            yield block, np.ones(len(block))
