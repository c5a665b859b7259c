"""The search for a posterior's modes: draws at many scales, climbs from the best, and changes to the highest."""

import numpy as np

from singular_bayes._core.checks import Array
from singular_bayes._core.memory import require_room
from singular_bayes._runner import progress
from singular_bayes.mcmc.samplers._particles import Particles
from singular_bayes.mcmc.search._climb import Peaks, climb
from singular_bayes.mcmc.search._surface import Surface, surface_of
from singular_bayes.mcmc.targets._target import Scale, Target

MOST_SEARCHED = 1000  # parameters; a climb factorises a square matrix of this size at each step
_SCALES = (np.log(1e-5), np.log(30))  # of a draw's distance from the prior's centre
_LIKELIHOOD_FIRST = 0.01  # the power of the prior in a first climb, where it could bar the way to a far better fit
_MOST_ROUNDS = 8
_MOST_PEAKS = 16
_NEGLIGIBLE = 20.0  # nats of mass below the heaviest; loose, since Laplace's approximation fails at a singular point


def find_peaks(target: Target, rng: np.random.Generator) -> Peaks:
    """The distinct ones that may matter, heaviest first. The caller's start is one more place to climb from."""
    if target.n_parameters > MOST_SEARCHED:
        raise ValueError(
            f"n_parameters={target.n_parameters:,} is too many for a sampler that searches for modes, which takes up "
            f'to {MOST_SEARCHED:,}; a larger model needs "nuts", and so a function that JAX can differentiate'
        )
    surface = surface_of(target)
    n_draws = int(np.clip(4e6 / max(len(target.weights), target.n_parameters), 2048, 32768))
    n_climbs = int(np.clip(2000 / target.n_parameters, 4, 24))
    require_room(n_climbs * surface.values_per_point(), n_parameters=target.n_parameters)
    scale = target.prior_scale()
    with np.errstate(all="ignore"), progress(None, "searching") as bar:
        starts = _best_draws(target, _scattered(target, scale, n_draws, rng), n_climbs)
        own_start = target.to_unbounded(target.start()[None])
        starts = np.vstack([own_start, starts])
        fits = climb(surface, starts[: 1 + n_climbs // 4], scale.spread, _LIKELIHOOD_FIRST)
        peaks = climb(surface, np.vstack([starts, fits.centres, target.best_fits(own_start)]), scale.spread)
        if not len(peaks):
            raise ValueError(
                f"the likelihood is zero or NaN, or the model's function returned infinity, at all {n_draws:,} points "
                "that were tried in the prior and around it; check the function, or give a start at which it is finite"
            )
        for _ in range(_MOST_ROUNDS):
            bar.update()
            top = peaks[[int(peaks.heights.argmax())]]
            on_lines = _scanned(surface, top, scale, n_draws // 4, rng)[: n_climbs // 3]
            mutants = _best_draws(target, _mutated(target, top, scale, n_draws // 2, rng), n_climbs // 2)
            peaks = peaks.joined(
                climb(surface, np.vstack([on_lines, mutants, target.best_fits(top.centres)]), scale.spread)
            )
            if peaks.heights.max() < top.heights[0] + 1:
                at_data = _at_data_values(surface, top, n_draws // 4)[: n_climbs // 2]
                peaks = _with_new(peaks, climb(surface, at_data, scale.spread))
            if peaks.heights.max() < top.heights[0] + 1:
                higher = _mutated_to_data_values(surface, top, scale, n_draws // 4)[: n_climbs // 2]
                peaks = peaks.joined(climb(surface, higher, scale.spread)) if len(higher) else peaks
            if peaks.heights.max() < top.heights[0] + 1:
                break
        return _distinct(peaks)


def _scattered(target: Target, scale: Scale, count: int, rng: np.random.Generator) -> Array:
    """Prior draws, pulled in or pushed out: a vague prior seldom hits O(1) values, and a tight one never its tails."""
    offsets = target.to_unbounded(target.draw_prior(count, rng)) - scale.centre
    common = rng.uniform(*_SCALES, (count, 1))
    own = rng.uniform(*_SCALES, offsets.shape)
    is_scaled = rng.random(offsets.shape) < rng.uniform(0, 1.5, (count, 1))
    offsets *= np.exp(is_scaled * np.where(rng.random((count, 1)) < 0.5, common, own))
    # Some move all together, as parameters must whose sum is constrained.
    offsets[::8] += 2 * scale.spread * rng.standard_normal((len(offsets[::8]), 1))
    return scale.centre + offsets


def _mutated(target: Target, top: Peaks, scale: Scale, count: int, rng: np.random.Generator) -> Array:
    """The highest peak with a few coordinates replaced, as when one of a model's components is idle or misplaced."""
    centre = top.centres[0]
    shape = (count, len(centre))
    borrowed = rng.choice(centre, shape) * rng.normal(1, 0.5, shape)  # a like parameter shows the data's scale
    others = np.where(rng.random((count, 1)) < 0.5, borrowed, _scattered(target, scale, count, rng))
    is_replaced = rng.random(shape).argsort(axis=1) < rng.integers(1, 5, (count, 1))
    z = np.where(is_replaced, others, centre)
    distances = np.linalg.norm((z - centre) @ np.linalg.pinv(top.axes[0], rcond=0).T, axis=1)
    return z[distances > 3]


def _best_draws(target: Target, z: Array, count: int) -> Array:
    """The best of all, of a fraction, of a fraction of that, and so on: the very best alone may share one basin."""
    draws = Particles.at(z, target)
    draws = draws[np.isfinite(draws.log_density(1.0))]
    chosen: list[int] = []
    for place, size in enumerate(np.geomspace(4 + len(z), 4, count).astype(int)[: len(draws)]):
        if place % 2 == 0:
            scores = draws.log_likelihood[: size + place].copy()
        else:
            scores = draws.log_density(target.inverse_temperature)[: size + place]
        scores[[each for each in chosen if each < len(scores)]] = -np.inf
        chosen.append(int(scores.argmax()))
    return draws.z[chosen]


def _scanned(surface: Surface, top: Peaks, scale: Scale, count: int, rng: np.random.Generator) -> Array:
    """Other local maxima, highest first, on the lines through the highest peak along each coordinate."""
    centre = top.centres[0]
    size = len(centre)
    shape = (size, max(16, count // size // 2))
    width = np.linalg.norm(top.axes[0], axis=1)[:, None]
    spread = scale.spread[:, None]
    nearby = width * (10 * spread / width) ** rng.random(shape) * rng.choice([-1, 1], shape)
    anywhere = (scale.centre - centre)[:, None] + 2 * spread * rng.standard_normal(shape)
    offsets = np.sort(np.hstack([nearby, np.zeros((size, 1)), anywhere]), axis=1)
    lines = np.eye(size)
    heights = np.array([surface.heights(centre + np.outer(offsets[j], lines[j])) for j in range(size)])
    inner = heights[:, 1:-1]
    is_maximum = (inner > heights[:, :-2]) & (inner > heights[:, 2:]) & (np.abs(offsets[:, 1:-1]) > width)
    coordinates, _ = np.nonzero(is_maximum)
    points = centre + offsets[:, 1:-1][is_maximum, None] * lines[coordinates]
    return points[np.argsort(-inner[is_maximum])]


def _at_data_values(surface: Surface, top: Peaks, count: int) -> Array:
    """Other local maxima, highest first, as each parameter of the highest peak runs through values of the data.

    A location can have a narrow peak at a few of the points, with no slope around it that leads there.
    """
    target = surface.target
    arrays = target.data_arrays()
    if not arrays:
        return top.centres[:0]
    n_values = max(4, count // target.n_parameters // len(arrays))
    values = np.concatenate([_order_statistics(each, n_values) for each in arrays])
    centre = target.from_unbounded(top.centres)[0][0]
    points = []
    heights = []
    for j, own in enumerate(centre):
        line = np.union1d(values, own)
        w = np.tile(centre, (len(line), 1))
        w[:, j] = line
        z = target.to_unbounded(w)
        is_allowed = np.isfinite(z).all(axis=1)
        if not is_allowed.any():
            continue
        z = z[is_allowed]
        on_line = surface.heights(z)
        padded = np.pad(on_line, 1, constant_values=-np.inf)
        is_maximum = (on_line > padded[:-2]) & (on_line >= padded[2:]) & (line[is_allowed] != own)
        is_kept = is_maximum & (on_line > top.heights[0] - _NEGLIGIBLE)
        points.extend(z[is_kept])
        heights.extend(on_line[is_kept])
    return np.reshape(points, (-1, len(centre)))[np.argsort(heights)[::-1]]


def _mutated_to_data_values(surface: Surface, top: Peaks, scale: Scale, count: int) -> Array:
    """Points above the highest peak, highest first, among its mutations that have one parameter at a data value.

    A location shows no peak at the right place while the amplitude that goes with it is wrong.
    """
    target = surface.target
    arrays = target.data_arrays()
    if not arrays:
        return top.centres[:0]
    rng = np.random.default_rng(0)  # so that a search which finds nothing here changes no later draw
    values = np.concatenate([_order_statistics(each, count) for each in arrays])
    w = np.array(target.from_unbounded(_mutated(target, top, scale, count, rng))[0])
    w[np.arange(len(w)), rng.integers(target.n_parameters, size=len(w))] = rng.choice(values, len(w))
    z = target.to_unbounded(w)
    z = z[np.isfinite(z).all(axis=1)]
    if not len(z):
        return z
    heights = surface.heights(z)
    is_higher = heights > top.heights[0] + 1
    return z[is_higher][np.argsort(-heights[is_higher])]


def _order_statistics(array: Array, count: int) -> Array:
    """Up to `count` of its values, evenly spaced in rank, so that a tight cluster has its share."""
    values = np.sort(array[np.isfinite(array)])
    return values[np.linspace(0, len(values) - 1, min(count, len(values))).astype(int)]


def _with_new(peaks: Peaks, found: Peaks) -> Peaks:
    """`peaks`, and those of `found` that are not among them."""
    return peaks.joined(found[[place for place in range(len(found)) if found.is_apart(place, peaks.centres)]])


def _distinct(peaks: Peaks) -> Peaks:
    kept: list[int] = []
    for place in np.argsort(-peaks.log_masses).tolist():
        if len(kept) == _MOST_PEAKS or peaks.log_masses[place] < peaks.log_masses.max() - _NEGLIGIBLE:
            break
        if peaks.is_apart(place, peaks.centres[kept]):
            kept.append(place)
    return peaks[kept]
