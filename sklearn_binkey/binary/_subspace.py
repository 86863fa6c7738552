"""Many small background models, each on a few dimensions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.atomic import restore_on_error
from .._core.base import ItemList, RaggedTransformerMixin, get_row_index
from .._core.parallel import get_progress_label, split_range
from .._core.protocols import BitCenters
from .._core.simd import LANES
from .._core.simd_integers import SHORT_LANES
from .._core.types import FeatureNames, FramesLike, Seed
from .._core.validation import check_choice, check_count, check_frames, materialize_iterator
from ..persistence._versioning import VersionedEstimator, export
from ._binary_frames import make_binary_frames, make_bit_names
from ._codebooks import Codebooks, pack_codebooks
from ._int8_codebooks import MAX_INT8_DIMS, Int8Codebooks, pack_int8_codebooks
from ._sampling import sample_indices, standardize
from ._views import VIEWS, compute_mean_frame, compute_views

_CHUNK_FRAMES = 160  # frames whose views are held at once; they fit the second-level cache
_SAMPLE_VALUES = 1 << 22  # of the training frames that scales and centers are taken from


@export
class SubspaceKBMTransformer(RaggedTransformerMixin, VersionedEstimator):
    """From frames to binary frames, through many codebooks on random subspaces.

    One background model cannot partition a space of many dimensions finely. Here each codebook
    uses ``n_dims`` standardized dimensions, and a frame sets the bit of its nearest center in
    every codebook. Centers are training frames, drawn at random.

    Parameters
    ----------
    n_codebooks : int, default=256
    n_components : int, default=64
        Centers per codebook. There are ``n_codebooks * n_components`` bits.
    n_dims : int, default=8
        Dimensions per codebook, or all there are if that is fewer.
    views : sequence of str, default=all six
        What the dimensions are drawn from. For each value of a frame: ``"value"``, its mean over
        3 frames; ``"centred"``, that minus the recording's mean; ``"delta"``, ``"slope"`` and
        ``"trend"``, its change across ±1, ±4 and ±10 frames; ``"spread"``, its deviation from
        its local mean over 21 frames.
    feature_weights : array of shape (n_features,) or dict, optional
        How often each value of a frame is drawn, relative to the others. A dict gives weights by
        the front end's feature names, and other names get 1. Frames without names take the dict's
        values in order if they have that width, and equal weights otherwise.
    frame_step : int, default=1
        Encode only every this many frames. The views are still computed from all of them.
    precision : {"float32", "int8"}, default="float32"
        With ``"int8"``, standardized frames and centers are clipped at ±4 and rounded to small
        integers, in steps of 1/15 for ``n_dims=6``. The search is then several times as fast.
        Codebooks of more than 64 dimensions stay in float32.
    random_state : int, RandomState or None, default=None
    n_jobs : int, optional
        The number of threads that the output is pooled on. -1 uses all cores.
    verbose : bool, default=False
        Show a progress bar while the output is pooled.

    Attributes
    ----------
    dimensions_ : array of shape (n_codebooks, n_dims)
        Each is ``view * n_features_in_ + feature``, where ``view`` indexes ``views``.
    centres_ : float16 array of shape (n_codebooks, n_components, n_dims)
        In standardized units.
    mean_, scale_ : arrays of shape (len(views) * n_features_in_,)
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_binkey import SubspaceKBMTransformer
    >>> frames = [np.random.default_rng(n).normal(size=(n, 20)) for n in (80, 120)]
    >>> binary = SubspaceKBMTransformer(n_codebooks=10, n_components=8).fit_transform(frames)
    >>> binary[0].shape, binary[0].nnz
    ((80, 80), 800)
    """

    _derived_attributes = ("_encoder",)

    def __init__(
        self,
        n_codebooks: int = 256,
        n_components: int = 64,
        n_dims: int = 8,
        *,
        views: Sequence[str] = VIEWS,
        feature_weights: ArrayLike | Mapping[str, float] | None = None,
        frame_step: int = 1,
        precision: Literal["float32", "int8"] = "float32",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_codebooks = n_codebooks
        self.n_components = n_components
        self.n_dims = n_dims
        self.views = views
        self.feature_weights = feature_weights
        self.frame_step = frame_step
        self.precision = precision
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @restore_on_error
    def fit(self, X: FramesLike, y: object = None) -> Self:
        """Draw the codebooks from a list of (n_frames, n_features) arrays. Labels are not used."""
        for name in ("n_codebooks", "n_components", "n_dims", "frame_step"):
            check_count(getattr(self, name), name)
        check_choice(self.precision, "precision", ("float32", "int8"))
        check_count(len(self.views), "the number of views")
        for view in self.views:
            check_choice(view, "each of views", VIEWS)
        rng = check_random_state(self.random_state)
        recordings = check_frames(X, self, reset=True)
        self.views_ = tuple(self.views)
        sample = _sample_views(recordings, self._get_view_indices(), self.n_components, rng)
        if len(sample) < self.n_components:
            raise ValueError(
                f"n_components={self.n_components} is more than the number of training frames "
                f"(n_samples={len(sample)}). Use n_components={len(sample)} at most, or more audio."
            )
        self.mean_, self.scale_ = standardize(sample)
        sampling_weights = np.tile(self._get_feature_weights(X), len(self.views))
        sampling_weights[~sample.any(axis=0)] *= (
            1e-9  # constant dimensions only when there is nothing else
        )
        # Sorting exponential keys gives weighted sampling without replacement.
        candidates = np.flatnonzero(sampling_weights)
        sort_keys = (
            rng.exponential(size=(self.n_codebooks, len(candidates))) / sampling_weights[candidates]
        )
        self.dimensions_ = candidates[np.argsort(sort_keys, axis=1)[:, : self.n_dims]].astype(
            np.int32
        )
        generator = np.random.default_rng(rng.randint(2**31 - 1))
        rows = np.array(
            [generator.choice(len(sample), self.n_components, replace=False) for _ in sort_keys]
        )
        self.centres_ = sample[rows[:, :, None], self.dimensions_[:, None, :]].astype(np.float16)
        self._build_derived_state()
        return self

    def transform(self, X: FramesLike) -> Sequence[sparse.csr_array]:
        """A sequence with one (n_frames, n_bits) CSR array per recording.

        Each array is computed on access. `FingerprintPooler` counts without materializing them.
        """
        check_is_fitted(self, "centres_")
        recordings = check_frames(X, self, reset=False)
        options = self.n_jobs, get_progress_label(self), get_row_index(X)
        return LazyBinaryFrames(recordings, self._encoder, *options)

    def fit_transform(self, X: FramesLike, y: object = None) -> Sequence[sparse.csr_array]:
        """The same as `fit` and `transform`."""
        X = materialize_iterator(X)
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: FeatureNames = None) -> np.ndarray:
        """``bit0``, ``bit1`` and so on."""
        check_is_fitted(self, "centres_")
        return make_bit_names(self.count_bits())

    def count_bits(self) -> int:
        """The width of a binary frame."""
        return self.centres_[..., 0].size

    def count_hits(self, frames: np.ndarray) -> np.ndarray:
        """For each bit, the number of one recording's frames that set it."""
        return self._encoder.count_hits(*check_frames([frames], self, reset=False))

    def iter_binary_frames(self, frames: np.ndarray) -> Iterator[sparse.csr_array]:
        """One recording's binary frames, in consecutive chunks."""
        return self._encoder.iter_binary_frames(*check_frames([frames], self, reset=False))

    def get_centers(self, bits: np.ndarray) -> BitCenters:
        """The bits' codebook centers."""
        codebook, center = np.divmod(bits, self.centres_.shape[1])
        z_scores = self.centres_[codebook, center].astype(float)
        return BitCenters(
            self.dimensions_[codebook], z_scores, self.mean_, self.scale_, self.views_
        )

    def compute_bounds(self, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The z-scores at which each axis through a bit's center leaves its Voronoi cell."""
        centers = self.get_centers(bits).z_scores
        differences = self.centres_[bits // self.centres_.shape[1]] - centers[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.square(differences).sum(axis=2, keepdims=True) / (2 * differences)
        negative_steps, positive_steps = (
            np.where(differences < 0, steps, -np.inf),
            np.where(differences > 0, steps, np.inf),
        )
        return centers + negative_steps.max(axis=1), centers + positive_steps.min(axis=1)

    def _get_feature_weights(self, X: FramesLike) -> np.ndarray:
        if self.feature_weights is None:
            return np.ones(self.n_features_in_)
        weights: ArrayLike | Mapping[str, float] = self.feature_weights
        if isinstance(weights, Mapping):
            weights = _look_up_weights(weights, X, self.n_features_in_)
        weights = np.asarray(weights, float)
        if weights.shape != (self.n_features_in_,) or not (weights.min() >= 0 and weights.any()):
            raise ValueError(
                f"feature_weights must be None, or {self.n_features_in_} weights, one per value of "
                f"a frame, none negative and not all zero. Got shape {weights.shape}."
            )
        return weights

    def _get_view_indices(self) -> np.ndarray:
        return np.array([VIEWS.index(view) for view in self.views_])

    def _build_derived_state(self) -> None:
        n_features = self.n_features_in_
        padding = (0, 0), (0, -n_features % LANES)
        mean, scale = (
            np.pad(np.reshape(values, (-1, n_features)), padding, "edge").astype(np.float32).ravel()
            for values in (self.mean_, self.scale_)
        )
        dimensions = np.array(self.dimensions_, np.int64, order="C")
        dimensions += dimensions // n_features * padding[1][1]
        centers = np.array(self.centres_, np.float32)
        is_int8 = self.precision == "int8" and centers.shape[2] <= MAX_INT8_DIMS
        codebooks = (pack_int8_codebooks if is_int8 else pack_codebooks)(
            dimensions, centers, mean, scale
        )
        self._encoder = _Encoder(self._get_view_indices(), codebooks, self.frame_step)


def _look_up_weights(weights: Mapping[str, float], X: FramesLike, width: int) -> list[float]:
    names = X.get_feature_names() if isinstance(X, ItemList) and X.get_feature_names else weights
    return [weights.get(name, 1) for name in names] if len(names) == width else [1] * width


def _sample_views(
    recordings: list[np.ndarray], views: np.ndarray, min_count: int, rng: np.random.RandomState
) -> np.ndarray:
    """The unscaled views of frames sampled uniformly from all the recordings, one per row."""
    width = len(views) * recordings[0].shape[1]
    starts = np.cumsum([0, *map(len, recordings)])
    indices = sample_indices(
        starts[-1], min(max(_SAMPLE_VALUES // width, 4096), 16384) + min_count, rng
    )
    boundaries, n_features = np.searchsorted(indices, starts), recordings[0].shape[1]
    sample = np.empty((len(indices), len(views), n_features + -n_features % LANES), np.float32)
    for i in np.flatnonzero(np.diff(boundaries)):
        frames, part = recordings[i], slice(boundaries[i], boundaries[i + 1])
        mean = compute_mean_frame(frames)
        compute_views(frames, mean, indices[part] - starts[i], views, sample[part])
    return sample[:, :, :n_features].reshape(len(indices), width)


class _Encoder(NamedTuple):
    views: np.ndarray
    codebooks: Codebooks | Int8Codebooks
    frame_step: int

    def encode(
        self, frames: np.ndarray, counts: np.ndarray, return_bits: bool
    ) -> Iterator[np.ndarray]:
        """Add each chunk's hits to ``counts``; yield its bits (empty unless ``return_bits``)."""
        mean, indices = compute_mean_frame(frames), np.arange(0, len(frames), self.frame_step)
        for part in split_range(len(indices), _CHUNK_FRAMES):
            n_frames = part.stop - part.start
            shape = n_frames + -n_frames % SHORT_LANES, len(self.views), len(mean)
            values = np.empty(shape, np.float32)
            values[n_frames:] = 0
            compute_views(frames, mean, indices[part], self.views, values)
            bits = np.empty((n_frames * return_bits, len(self.codebooks.dimensions)), np.int32)
            self.codebooks.assign_frames(values.reshape(len(values), -1), n_frames, counts, bits)
            yield bits

    def count_frames(self, frames: np.ndarray) -> int:
        return -(-len(frames) // self.frame_step)

    def count_bits(self) -> int:
        return len(self.codebooks.dimensions) * self.codebooks.size

    def count_hits(self, frames: np.ndarray) -> np.ndarray:
        counts = np.zeros(self.count_bits(), np.int32)
        for _ in self.encode(frames, counts, return_bits=False):
            pass
        return counts

    def iter_binary_frames(self, frames: np.ndarray) -> Iterator[sparse.csr_array]:
        counts = np.zeros(self.count_bits(), np.int32)
        for bits in self.encode(frames, counts, return_bits=True):
            yield make_binary_frames(bits, len(counts))


@dataclass(frozen=True, eq=False, repr=False)
class LazyBinaryFrames(Sequence[sparse.csr_array]):
    """Binary frames that are computed on access: they are many times the size of the frames."""

    recordings: list[np.ndarray]
    encoder: _Encoder
    n_jobs: int | None
    progress: str | None
    row_index: object

    @property
    def n_bits(self) -> int:
        return self.encoder.count_bits()

    def __len__(self) -> int:
        return len(self.recordings)

    @overload
    def __getitem__(self, index: int) -> sparse.csr_array: ...

    @overload
    def __getitem__(self, index: slice | np.ndarray) -> Self: ...

    def __getitem__(self, index: int | slice | np.ndarray) -> sparse.csr_array | Self:
        if isinstance(index, slice) or np.ndim(index):
            return replace(
                self, recordings=[self.recordings[i] for i in np.arange(len(self))[index]]
            )
        return sparse.vstack(list(self.encoder.iter_binary_frames(self.recordings[index])), "csr")

    def iter_counts(self) -> Iterator[tuple[np.ndarray, int]]:
        """Each recording's hits per bit, and its number of frames."""
        return (
            (self.encoder.count_hits(frames), self.encoder.count_frames(frames))
            for frames in self.recordings
        )

    def __repr__(self) -> str:
        return f"<binary frames of {len(self)} recordings, {self.n_bits} bits wide>"
