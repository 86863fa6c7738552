"""Fingerprints from the signs of random projections of a recording's mean frame."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.atomic import restore_on_error
from .._core.base import RaggedInputMixin, keep_row_index
from .._core.jit import kernel
from .._core.memory import aligned, load, peek, store
from .._core.parallel import split_range, stack_blocks
from .._core.protocols import BitCenters
from .._core.simd import LANES, fma, splat
from .._core.types import FeatureNames, FramesLike, Seed
from .._core.validation import check_choice, check_count, check_frames, materialize_iterator
from ..persistence._versioning import VersionedEstimator, export
from ._binary_frames import make_bit_names
from ._sampling import standardize
from ._thresholds import binarize, move_center, sample_median_rows

_CHUNK_ROWS = 64


@export
@keep_row_index
class SubspaceProjector(RaggedInputMixin, TransformerMixin, VersionedEstimator):
    """From frames to a fingerprint, through random hyperplanes in random subspaces.

    A recording's frames are averaged and standardized. Each codebook takes ``n_dims`` of those
    values, and sets one bit for each of its hyperplanes that they lie above. It is meant for a
    front end with ``pooling="moments"``, whose one frame per recording is the same in every fold.

    Parameters
    ----------
    n_codebooks : int, default=2048
    n_components : int, default=16
        Hyperplanes per codebook. There are ``n_codebooks * n_components`` bits.
    n_dims : int, default=32
        Dimensions per codebook, or all there are if that is fewer.
    output : {"bits", "distances"}, default="bits"
        The signed distances are for `SpeakerNormalizer`.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    dimensions_ : array of shape (n_codebooks, n_dims)
    normals_ : int8 array of shape (n_codebooks, n_components, n_dims)
        Each is -1 or 1.
    mean_, scale_ : arrays of shape (n_features_in_,)
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_binkey import SubspaceProjector
    >>> frames = np.random.default_rng(0).normal(size=(5, 1, 100))
    >>> SubspaceProjector(n_codebooks=4).fit_transform(frames).shape
    (5, 64)
    """

    rows_are_independent = True
    returns_table = True
    _derived_attributes = ("_weights", "_dimensions")

    def __init__(
        self,
        n_codebooks: int = 2048,
        n_components: int = 16,
        n_dims: int = 32,
        *,
        output: Literal["bits", "distances"] = "bits",
        random_state: Seed = None,
    ) -> None:
        self.n_codebooks = n_codebooks
        self.n_components = n_components
        self.n_dims = n_dims
        self.output = output
        self.random_state = random_state

    @property
    def returns_bits(self) -> bool:
        """Whether the output is zeros and ones."""
        return self.output == "bits"

    @restore_on_error
    def fit(self, X: FramesLike, y: object = None) -> Self:
        """Standardize a list of (n_frames, n_features) arrays, and draw the hyperplanes."""
        for name in ("n_codebooks", "n_components", "n_dims"):
            check_count(getattr(self, name), name)
        check_choice(self.output, "output", ("bits", "distances"))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        recordings = check_frames(X, self, reset=True)
        self.mean_, self.scale_ = standardize(_average_frames(sample_median_rows(recordings)))
        n_dims = min(self.n_dims, self.n_features_in_)
        self.dimensions_ = np.array(
            [
                rng.choice(self.n_features_in_, n_dims, replace=False)
                for _ in range(self.n_codebooks)
            ],
            np.int32,
        )
        self.normals_ = (
            2 * rng.integers(0, 2, (self.n_codebooks, self.n_components, n_dims), np.int8) - 1
        )
        self._build_derived_state()
        return self

    def transform(self, X: FramesLike) -> np.ndarray:
        """An (n_recordings, n_bits) array: uint8 for bits, and float32 for distances."""
        check_is_fitted(self, "normals_")
        recordings = check_frames(X, self, reset=False)
        parts = split_range(len(recordings), _CHUNK_ROWS)
        blocks = (self._project(_average_frames(recordings[part])) for part in parts)
        if self.returns_bits:
            blocks = (binarize(block, np.zeros(1, np.float32)) for block in blocks)
        return stack_blocks(blocks, len(recordings))

    def fit_transform(self, X: FramesLike, y: object = None) -> np.ndarray:
        """The same as `fit` and `transform`."""
        X = materialize_iterator(X)
        return self.fit(X).transform(X)

    def recenter(self, X: FramesLike) -> Self:
        """Move the hyperplanes to the mean of other recordings."""
        check_is_fitted(self, "normals_")
        rows = _average_frames(check_frames(X, self, reset=False))
        self.mean_ = move_center(self.mean_, rows.mean(axis=0), len(rows))
        return self

    def get_feature_names_out(self, input_features: FeatureNames = None) -> np.ndarray:
        """``bit0``, ``bit1`` and so on."""
        check_is_fitted(self, "normals_")
        return make_bit_names(self.count_bits())

    def count_bits(self) -> int:
        """The length of a fingerprint."""
        return self.normals_[..., 0].size

    def count_hits(self, frames: np.ndarray) -> np.ndarray:
        """For each bit, the number of one recording's frames that lie above its hyperplane."""
        return np.sum([chunk.sum(axis=0) for chunk in self.iter_binary_frames(frames)], axis=0)

    def iter_binary_frames(self, frames: np.ndarray) -> Iterator[sparse.csr_array]:
        """The bits that each frame alone would set, in consecutive chunks."""
        (frames,) = check_frames([frames], self, reset=False)
        for part in split_range(len(frames), _CHUNK_ROWS):
            yield sparse.csr_array(self._project(frames[part]) > 0, dtype=np.float32)

    def get_centers(self, bits: np.ndarray) -> BitCenters:
        """The mean of a standard normal distribution over each bit's half-space."""
        codebook, component = np.divmod(bits, self.normals_.shape[1])
        z_scores = self.normals_[codebook, component] * np.sqrt(2 / np.pi / self.normals_.shape[2])
        return BitCenters(self.dimensions_[codebook], z_scores, self.mean_, self.scale_, ("value",))

    def compute_bounds(self, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The z-score at which each axis through a bit's center crosses its hyperplane."""
        centers = self.get_centers(bits).z_scores
        crossings = centers * (1 - centers.shape[1])
        return np.where(centers > 0, crossings, -np.inf), np.where(centers > 0, np.inf, crossings)

    def _project(self, rows: np.ndarray) -> np.ndarray:
        standardized = np.ascontiguousarray((rows - self.mean_) / self.scale_, np.float32)
        distances = _project_rows(standardized, self._dimensions, self._weights)
        return distances[:, :, : self.normals_.shape[1]].reshape(len(rows), -1)

    def _build_derived_state(self) -> None:
        n_codebooks, n_components, n_dims = self.normals_.shape
        padded = np.pad(self.normals_, ((0, 0), (0, -n_components % LANES), (0, 0)))
        tiles = padded.reshape(n_codebooks, -1, LANES, n_dims).transpose(0, 1, 3, 2)
        self._weights = aligned(tiles * np.float32(n_dims**-0.5))
        self._dimensions = np.array(self.dimensions_, np.int32)


def _average_frames(recordings: list[np.ndarray]) -> np.ndarray:
    return np.array([frames.mean(axis=0, dtype=np.float64) for frames in recordings], np.float32)


@kernel
def _project_rows(rows: np.ndarray, dimensions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With a hyperplane per SIMD lane, so that a row's result is the same in any batch."""
    n_codebooks, n_tiles, n_dims, _ = weights.shape
    out = np.empty((len(rows), n_codebooks, n_tiles * LANES), np.float32)
    for tile in range(n_codebooks * n_tiles):
        first = tile // n_tiles * n_dims
        for row in range(len(rows)):
            total = splat(0)
            for d in range(n_dims):
                value = peek(rows, row * rows.shape[1] + peek(dimensions, first + d))
                total = fma(load(weights, tile * n_dims + d), value, total)
            store(out, row * n_codebooks * n_tiles + tile, total)
    return out
