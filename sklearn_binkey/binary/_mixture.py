"""Growing a diagonal Gaussian mixture by splitting, on standardized frames.

EM is truncated: a frame has posteriors for its few most probable components only. An exact search
finds those candidates, and several iterations then reuse them.
"""

from typing import NamedTuple

import numpy as np

from .._core.jit import kernel
from .._core.memory import load, pad_to_lanes, peek, store, vectors
from .._core.parallel import run_tasks, show_progress, split_range, uses_threads
from .._core.shared_rows import SharedRows
from .._core.simd import LANES, exp, fma, lane_sum, log, maximum, splat
from ._search import build_search_table, find_top_components

_N_CANDIDATES = 8
_SPLIT_DISTANCE = 1.25  # standard deviations, shared among the dimensions
_MIN_OCCUPANCY = 1.5
_PRIOR_FRAMES = 1.0  # of the average variance, so that a component on a few frames cannot collapse


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def get_max_frame_count(n_components: int) -> int:
    """The training sample size beyond which the likelihood gain is negligible."""
    return max(256 * n_components, 32768)


def grow_mixture(
    frames: np.ndarray,
    n_components: int,
    *,
    n_iter: int,
    variance_floor: float,
    rng: np.random.RandomState,
    n_jobs: int | None = None,
    progress: str | None = None,
) -> tuple[Mixture, dict[int, list[float]]]:
    """The mixture, and its log-likelihoods at each size. ``frames`` are in random order."""
    mixture = Mixture(np.ones(1), np.zeros((1, frames.shape[1])), np.ones((1, frames.shape[1])))
    history: dict[int, list[float]] = {}
    # Only the search is worth running in other processes. An EM step costs far less.
    local_jobs = n_jobs if uses_threads() else 1
    shared_frames = SharedRows(frames, n_jobs)
    for size in show_progress(_make_size_schedule(n_components), progress):
        sample = frames[: get_max_frame_count(size)]
        # The shards depend on the data alone, so sums are the same for any number of workers.
        n_shards = 2 * max(1, min(len(sample) // max(32768, 16 * size), 8))
        parts = split_range(len(sample), -(-len(sample) // n_shards))
        mixture = _split_components(mixture, size, len(sample), rng)
        table = build_search_table(mixture.means, mixture.variances, mixture.weights)
        candidates = shared_frames.map_rows(
            find_top_components, len(sample), table, min(size, _N_CANDIDATES)
        )
        shard_candidates = [(sample[part], candidates[part]) for part in parts]
        for _ in range(n_iter):
            mixture, log_likelihood = _run_em_step(
                mixture, shard_candidates, variance_floor, local_jobs
            )
            history.setdefault(size, []).append(log_likelihood)
    return mixture, history


def _make_size_schedule(n_components: int) -> list[int]:
    """Sizes that double up to the last, which is repeated: more often where that is cheap."""
    sizes = [n_components]
    while sizes[0] > 2:
        sizes.insert(0, -(-sizes[0] // 2))
    return sizes + [n_components] * max(1, min(1024 // n_components, 10))


def _split_components(
    mixture: Mixture, size: int, n_frames: int, rng: np.random.RandomState
) -> Mixture:
    """Drop low-occupancy components, then split the highest-weight ones until there are ``size``.

    Sibling components stay adjacent, which lets the search prune whole groups.
    """
    has_min_occupancy = mixture.weights * n_frames >= min(_MIN_OCCUPANCY, n_frames / size / 2)
    weights, means, variances = (part[has_min_occupancy] for part in mixture)
    while len(weights) < size:
        split_indices = np.sort(np.argsort(-weights, kind="stable")[: size - len(weights)])
        signs = rng.choice([-1.0, 1.0], (len(split_indices), means.shape[1]))
        step = _SPLIT_DISTANCE * signs * np.sqrt(variances[split_indices] / max(means.shape[1], 3))
        weights[split_indices] /= 2
        means[split_indices] -= step
        weights = np.insert(weights, split_indices, weights[split_indices])
        means = np.insert(means, split_indices, means[split_indices] + 2 * step, axis=0)
        variances = np.insert(variances, split_indices, variances[split_indices], axis=0)
    return Mixture(weights / weights.sum(), means, variances)


def _run_em_step(
    mixture: Mixture,
    shard_candidates: list[tuple[np.ndarray, np.ndarray]],
    variance_floor: float,
    n_jobs: int | None,
) -> tuple[Mixture, float]:
    """The next mixture, and the mean log-likelihood under this one."""
    size, n_dims = mixture.means.shape
    inverse_std = 1 / np.sqrt(mixture.variances.astype(np.float32))
    constants = np.log(mixture.weights) + np.log(inverse_std).sum(axis=1, dtype=np.float64)
    model = pad_to_lanes(mixture.means), pad_to_lanes(inverse_std), constants.astype(np.float32)
    occupancy, moments, total = np.full(size, 1e-6), np.zeros((2, size, n_dims)), 0.0
    for shard in run_tasks(
        _accumulate_statistics, [(*part, *model) for part in shard_candidates], n_jobs
    ):
        occupancy += shard[0]
        moments += shard[1].reshape(size, 2, -1).transpose(1, 0, 2)[:, :, :n_dims]
        total += shard[2]
    shift = moments[0] / occupancy[:, None]
    scatter = moments[1] - shift * moments[0]
    scatter += _PRIOR_FRAMES * scatter.sum(axis=0) / occupancy.sum()
    variances = np.maximum(scatter / (occupancy + _PRIOR_FRAMES)[:, None], variance_floor)
    log_likelihood = total / occupancy.sum() - n_dims / 2 * np.log(2 * np.pi)
    return Mixture(occupancy / occupancy.sum(), mixture.means + shift, variances), log_likelihood


@kernel
def _accumulate_statistics(
    frames: np.ndarray,
    candidates: np.ndarray,
    means: np.ndarray,
    inverse_std: np.ndarray,
    constants: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each component's occupancy and two moments, and the summed log-likelihood.

    Moments are taken about the current means, where float32 sums do not cancel.
    """
    n_dims, width, k = frames.shape[1], means.shape[1] // LANES, candidates.shape[1]
    occupancy, moments = np.zeros(len(means)), vectors(2 * width * len(means))
    block, posteriors = vectors(LANES * width).reshape((LANES, width * LANES)), vectors(k)
    totals = vectors(2)
    log_likelihood = 0.0
    for first in range(0, len(frames), LANES):
        n_frames = min(LANES, len(frames) - first)
        for f in range(n_frames):
            for d in range(n_dims):
                block[f, d] = peek(frames, (first + f) * n_dims + d)
        for f in range(n_frames):
            for i in range(k):
                c, distance = np.int64(peek(candidates, (first + f) * k + i)), splat(0)
                for v in range(width):
                    offset = load(block, f * width + v) - load(means, c * width + v)
                    z = offset * load(inverse_std, c * width + v)
                    distance = fma(z, z, distance)
                posteriors[i, f] = peek(constants, c) - np.float32(0.5) * lane_sum(distance)
        max_log_density, total = load(posteriors, 0), splat(0)
        for i in range(1, k):
            max_log_density = maximum(max_log_density, load(posteriors, i))
        for i in range(k):
            store(posteriors, i, exp(maximum(load(posteriors, i) - max_log_density, -30)))
            total += load(posteriors, i)
        store(totals, 0, max_log_density + log(total))
        store(totals, 1, 1 / total)
        for f in range(n_frames):
            log_likelihood += totals[0, f]
            for i in range(k):
                c = np.int64(peek(candidates, (first + f) * k + i))
                posterior = posteriors[i, f] * totals[1, f]
                occupancy[c] += posterior
                for v in range(width):
                    offset = load(block, f * width + v) - load(means, c * width + v)
                    weighted, row = offset * posterior, 2 * c * width + v
                    store(moments, row, load(moments, row) + weighted)
                    store(moments, row + width, fma(weighted, offset, load(moments, row + width)))
    return occupancy, moments, log_likelihood
