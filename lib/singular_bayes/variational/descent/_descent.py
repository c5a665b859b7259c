"""Coordinate descent on the variational free energy, for any family, compiled or not."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from singular_bayes._core.checks import Array
from singular_bayes.variational.descent._anderson import accelerate
from singular_bayes.variational.descent._loop_kernel import (
    FIRST_STEP,
    N_STATES,
    ROUNDING,
    START,
    TRUST,
    Limits,
    Outcome,
    iterate,
    iterate_uncached,
)
from singular_bayes.variational.families._family import Family, Kernel

TOLERANCE = 5e-10  # a point; 1e-7 in all at paper A's 200 points
MAX_STEPS = 200_000
MAX_STARTS = 100_000
OCCUPIED = 0.5  # points that a component needs to count as in use
_PLAIN_STEPS = 30  # the first steps from a start choose the basin, so they make no jump
_HEAVY = 2 * 10**7  # rows times statistics: a step then takes milliseconds
_NEVER = 2**62
_SLOW = 400  # steps, after which a fit is taken to be creeping along a valley
_STRETCH = 60  # steps between two leaps along it
_TUNING_STEPS = 6  # between two changes of the hyperparameters
_AMPLE_ROWS = 30  # for each entry of a component's second moments
_WIDE = 1e5  # a spread beyond which the rounding of the points shows in the counts
_VANISHED = 1e-6  # points
_NO_TRACE = np.empty(0)
_ONE_STEP = Limits(0.0, 0.0, max_steps=1, plain_steps=_NEVER)


class Stopping(NamedTuple):
    tolerance: float = TOLERANCE
    max_steps: int = MAX_STEPS
    extrapolate: bool = True


class Run(NamedTuple):
    statistics: Array
    free_energy: float
    n_steps: int
    converged: bool
    trace: Array
    family: Family  # with the hyperparameters that were learned for this run
    is_final: bool = False  # whether neither other hyperparameters nor a rival family would improve it


def responsibilities_of(logits: Array) -> tuple[Array, Array]:
    """The responsibilities and the log normalisers."""
    responsibilities = np.array(logits.T, order="C")  # sums over a short last axis are slow
    peak = responsibilities.max(axis=0)
    responsibilities -= peak
    total = np.exp(responsibilities, out=responsibilities).sum(axis=0)
    responsibilities /= total
    return responsibilities.T, peak + np.log(total)


class _Watched(NamedTuple):
    """A pass for Python's loop, which can show progress and be interrupted."""

    advance: Callable[[Array, Array], float]
    on_progress: Callable[[], object]

    def step(self, old: Array, new: Array) -> float:
        self.on_progress()
        return self.advance(old, new)


def logits_of(family: Family, statistics: Array, concentration: float, components: Any) -> Array:
    return digamma(statistics[:, 0] + concentration) + family.expected_log_density_of_data(components)


@dataclass
class Descent:
    """The iteration for one family and concentration, from statistics of any number of components.

    Between stretches of steps the family may tune its hyperparameters, so each run carries its own version of it.
    """

    family: Family
    concentration: float
    stopping: Stopping
    trace: bool = False
    numpy_steps: float = 0  # to take before turning to the kernel, which may have to be compiled
    on_progress: Callable[[], object] = lambda: None

    def _kernel(self, family: Family, k: int) -> Kernel | None:
        return None if self.numpy_steps > 0 else family.kernel_for(k)

    def _numpy_step(self, family: Family, old: Array, new: Array) -> float:
        """Update statistics `old` into `new`. Returns the free energy at `old`, less the weights' constant.

        `CompiledPass.step` is its twin.
        """
        counts = old[:, 0]
        log_weights = digamma(counts + self.concentration)
        try:
            components = family.update(old)
            logits = log_weights + family.expected_log_density_of_data(components)
        except np.linalg.LinAlgError:  # a jump has overshot to a covariance that is none
            return math.nan
        responsibilities, log_normalisers = responsibilities_of(logits)
        new[:] = family.completed_statistics(responsibilities, components)
        of_weights = counts @ log_weights - gammaln(counts + self.concentration).sum()
        return of_weights + family.divergence(components) - family.weigh_rows(log_normalisers).sum()

    def _compiled_step(self, kernel: Kernel, old: Array, new: Array) -> float:
        states = np.array([old] * N_STATES)
        outcome = self._compiled_loop(kernel, _ONE_STEP, _NO_TRACE, states)
        new[:] = states[FIRST_STEP]
        return outcome.free_energy

    def _compiled_loop(self, kernel: Kernel, limits: Limits, trace: Array, states: Array) -> Outcome:
        loop = kernel.loop or iterate_uncached
        return loop(kernel.columns, self.concentration, kernel.logits, limits, trace, states)

    def _limits(self, family: Family, start: Array, max_steps: int, plain_steps: int, noise: float) -> Limits:
        """Rounding moves about `noise` points a step, so no threshold may lie below their part in a statistic."""
        scale = family.statistic_scale()
        for_counts = self.stopping.tolerance * family.count_points() * max(1.0, scale / _WIDE)
        for_sums = for_counts * scale
        if for_counts and noise:
            largest_part = np.abs(start / np.maximum(start[:, :1], 1)).max()
            for_counts = max(for_counts, noise)
            for_sums = max(for_sums, noise * max(scale, largest_part))
        max_steps = min(max_steps, self.stopping.max_steps, _NEVER)
        return Limits(for_counts, for_sums, max_steps, plain_steps if self.stopping.extrapolate else _NEVER)

    def begin(self, family: Family, start: Array, max_steps: int, plain_steps: int = _PLAIN_STEPS) -> Run:
        """A new run, from statistics `start` of `family`."""
        return self._advance(family.tuned_to(start, is_new=True), start, max_steps, plain_steps)

    def _advance(
        self, family: Family, start: Array, max_steps: int, plain_steps: int = _PLAIN_STEPS, noise: float = 0.0
    ) -> Run:
        kernel = self._kernel(family, len(start))
        limits = self._limits(family, start, max_steps, plain_steps, noise)
        energies = np.empty(min(limits.max_steps, MAX_STEPS)) if self.trace else _NO_TRACE
        states = np.empty((N_STATES, *start.shape))
        states[START] = start
        is_heavy = len(family.X) * start.size >= _HEAVY
        if kernel and not is_heavy:
            outcome = self._compiled_loop(kernel, limits, energies, states)
            self.on_progress()
        else:
            step = partial(self._compiled_step, kernel) if kernel else partial(self._numpy_step, family)
            loop = accelerate if is_heavy and limits.plain_steps == 0 else iterate
            with np.errstate(divide="ignore", invalid="ignore"):  # as in the kernel, a NaN rejects a jump
                outcome = loop(_Watched(step, self.on_progress), family.count_points(), limits, energies, states)
        constant = self._constant(len(start), kernel)
        self.numpy_steps -= outcome.n_steps
        trace = energies[: outcome.n_recorded] + constant if self.trace else _NO_TRACE
        free_energy = float(outcome.free_energy + constant)
        return Run(states[outcome.row], free_energy, outcome.n_steps, outcome.converged, trace, family)

    def _constant(self, k: int, kernel: Kernel | None) -> float:
        """What a step leaves out of the free energy."""
        total = k * self.concentration
        constant = math.lgamma(self.family.count_points() + total) - math.lgamma(total)
        constant += k * math.lgamma(self.concentration)
        if kernel:
            constant += kernel.data_term + k * kernel.component_term
        return constant

    def _is_spent(self, run: Run) -> bool:
        return run.n_steps >= self.stopping.max_steps or not math.isfinite(run.free_energy)

    def _continued(self, run: Run, family: Family, max_steps: int) -> Run:
        """`run` is in its basin already, so it may jump at once. The first step is a repeat."""
        if self._is_spent(run) or (run.converged and family is run.family):
            return run
        max_steps = min(max_steps, self.stopping.max_steps - run.n_steps)
        more = self._advance(family, run.statistics, max_steps + 1, plain_steps=0)
        return more._replace(n_steps=run.n_steps + more.n_steps - 1, trace=np.concatenate([run.trace, more.trace[1:]]))

    def resume(self, run: Run, max_steps: int) -> Run:
        """With the hyperparameters tuned again, unless the data so outweigh them that this can wait."""
        n_rows, n_features = run.family.X.shape
        if self._is_spent(run) or n_rows >= _AMPLE_ROWS * (n_features + 1) ** 2:
            return self._continued(run, run.family, max_steps)
        return self._continued(run, run.family.tuned_to(run.statistics, is_new=False), max_steps)

    @property
    def _first_stretch(self) -> int:
        return _SLOW if self.stopping.extrapolate else _NEVER

    def settle(self, family: Family, start: Array) -> Run:
        """`begin`, and go on to the end."""
        return self._best_of_rivals(self._to_the_end(self.begin(family, start, self._first_stretch)))

    def finish(self, run: Run) -> Run:
        return run if run.is_final else self._best_of_rivals(self.converge(run))

    def converge(self, run: Run) -> Run:
        """`finish`, with no trial of rival families."""
        run = self._tuned(run)
        return self._to_the_end(self._continued(run, run.family, self._first_stretch))

    def _tuned(self, run: Run) -> Run:
        """Alternate steps with tuning, until that gains nothing."""
        while not self._is_spent(run):
            family = run.family.tuned_to(run.statistics, is_new=False)
            if family is run.family:
                break
            tuned = self._continued(run, family, _TUNING_STEPS)
            if not tuned.free_energy < run.free_energy:  # the gain is lost in rounding
                break
            run = tuned
        return run

    def _to_the_end(self, run: Run) -> Run:
        while True:
            if not run.converged:
                run = self._along_valley(run)
            if not math.isfinite(run.free_energy):
                raise ValueError("the free energy is not finite: X or a prior is too extreme in scale")
            tuned = self._tuned(run)
            if tuned is run:
                return run
            run = self._continued(tuned, tuned.family, self._first_stretch)

    def _best_of_rivals(self, run: Run) -> Run:
        """A rival that loses may have a rival that wins, so each is followed until its own stop improving."""
        tried = [run]
        while tried[-1].converged and (len(tried) < 3 or tried[-1].free_energy < tried[-2].free_energy):
            last = tried[-1]
            rivals = last.family.rivals_given(partial(self._explained, last))
            runs = [self.converge(self._advance(*rival, _TUNING_STEPS, plain_steps=0)) for rival in rivals]
            if not runs:
                break
            tried.append(lowest(runs))
        return lowest(tried)._replace(is_final=True)

    def _explained(self, run: Run) -> tuple[Array, Any]:
        """The responsibilities and the components."""
        components = run.family.update(run.statistics)
        responsibilities, _ = responsibilities_of(logits_of(run.family, run.statistics, self.concentration, components))
        return responsibilities, components

    def _along_valley(self, run: Run) -> Run:
        """Go on with a slow fit, leaping ahead by a multiple of its last stretch.

        Near the critical point the path follows a curved and almost flat valley. A long jump leaves its floor, so the
        loop would reject it. Here a leap is judged only after a stretch has brought it back down.
        """
        if self._is_spent(run):
            return run
        family = run.family
        advance = partial(self._advance, family, noise=family.rounding_error_of(family.update(run.statistics)))
        k = len(run.statistics)
        rounding = ROUNDING * (
            abs(run.free_energy - self._constant(k, self._kernel(family, k))) + family.count_points()
        )
        max_steps = self.stopping.max_steps
        steps = run.n_steps
        reach = 4.0  # stretches
        traces = [run.trace]
        while not run.converged and steps < max_steps and math.isfinite(run.free_energy):
            before = run.statistics
            run = advance(before, max(2, min(_STRETCH, max_steps - steps)))
            steps += run.n_steps
            traces.append(run.trace[1:])
            counts = run.statistics[:, 0]
            stride = run.statistics - before
            stride[counts < _VANISHED] = 0  # an empty component's count may be too small to extrapolate
            largest_change = (np.abs(stride[:, 0]) / (counts + _VANISHED)).max()
            reach = min(reach, TRUST / max(1e-300, largest_change))
            if reach >= 1 and not run.converged and steps + _STRETCH <= max_steps:
                leap = advance(run.statistics + reach * stride, _STRETCH)
                steps += leap.n_steps
                if leap.free_energy <= run.free_energy + rounding:
                    traces.append(leap.trace[-1:])
                    run = leap
                    reach *= 3
                else:
                    reach /= 4
            reach = max(reach, 1.0)
        return run._replace(n_steps=min(steps, max_steps), trace=np.concatenate(traces))

    def carried(self, on_subset: Run) -> tuple[Family, Array]:
        """From a fit to a subset: its family on all the points, and their statistics under its responsibilities."""
        part, statistics = on_subset.family, on_subset.statistics
        family = part.lend_hyperparameters(self.family)
        kernel = self._kernel(family, len(statistics))
        of_part = part.kernel_for(len(statistics))
        if kernel and of_part:
            new = np.empty_like(statistics)
            self._compiled_step(kernel._replace(logits=of_part.logits), statistics, new)
            return family, new
        components = part.update(statistics)
        responsibilities, _ = responsibilities_of(logits_of(family, statistics, self.concentration, components))
        return family, family.completed_statistics(responsibilities, components)


def lowest(runs: Iterable[Run]) -> Run:
    """The first of equals. A run that has broken down comes last."""
    return min(runs, key=lambda run: run.free_energy if math.isfinite(run.free_energy) else math.inf)


def solve(family: Family, starts: list[Array], concentration: float, stopping: Stopping) -> Run:
    """The run of lowest free energy among those from `starts`, which are statistics."""
    descent = Descent(family, concentration, stopping)
    return lowest(descent.settle(family, start) for start in starts)
