"""Groups of similar voices, which replace the speakers in inner folds when none are named."""

import numpy as np
lazy from scipy.cluster.hierarchy import fcluster, linkage

from .._core.parallel import split_range
from ..binary._intersections import count_common_bits
from ..binary._sampling import sample_indices
from ._training_set import TrainingSet

_MIN_RECORDINGS, _MAX_CLUSTERED, _N_VOICES, _N_COMPONENTS = 40, 1500, 5, 24


def infer_speakers(data: TrainingSet) -> np.ndarray:
    """Each row's group, with the recordings of unknown speakers clustered by voice."""
    unnamed = np.flatnonzero(~data.has_speaker)
    _, first, inverse = np.unique(data.groups[unnamed], return_index=True, return_inverse=True)
    if len(first) < _MIN_RECORDINGS:
        return data.groups
    originals = unnamed[first]  # a copy follows its original
    groups = data.groups.copy()
    groups[unnamed] = -cluster_voices(data.words[originals], data.targets[originals])[inverse]
    return groups


def cluster_voices(words: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Ward's clusters, numbered from 1, of what the targets do not explain in the fingerprints."""
    rng = np.random.RandomState(0)
    sample = sample_indices(len(words), _MAX_CLUSTERED, rng)
    design = np.c_[np.ones(len(words)), targets].astype(np.float32)
    inverse = np.linalg.pinv(design[sample], rtol=1e-4)

    def compute_products(rows: np.ndarray | slice) -> np.ndarray:
        products = count_common_bits(words[rows], words[sample]).astype(np.float32)
        return products - products @ inverse.T @ design[sample].T

    gram = compute_products(sample)
    explained = inverse @ gram
    gram -= design[sample] @ explained
    basis = rng.standard_normal((len(sample), _N_COMPONENTS)).astype(np.float32)
    for _ in range(4):  # subspace iteration toward the leading eigenvectors
        basis = np.linalg.qr(gram @ basis)[0]
    points = _normalize_rows(gram @ basis)
    voices = fcluster(linkage(points, "ward"), _N_VOICES, "maxclust")
    if len(sample) == len(words):
        return voices
    nearest = [
        ((compute_products(part) - design[part] @ explained) @ basis @ points.T).argmax(axis=1)
        for part in split_range(len(words), 1024)
    ]
    return voices[np.concatenate(nearest)]


def _normalize_rows(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-30)
