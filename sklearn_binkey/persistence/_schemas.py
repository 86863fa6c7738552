"""What each estimator in an archive may hold. Kernels trust these shapes and ranges."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ._migrations import State

MAX_WIDTH = 1 << 26  # bits of a fingerprint, or values of a frame
_MAX_MAGNITUDE = 1e30

type _Sizes = dict[str, int]
type _Check = Callable[[Any, _Sizes], bool]


@dataclass(frozen=True)
class _Array:
    """Named dimensions must agree within an estimator. Those that end in "?" may be empty."""

    dtypes: str
    dimensions: str
    low: float = -_MAX_MAGNITUDE
    below: str | None = None  # the size that all the values, as indices, must be less than

    def __call__(self, value: object, sizes: _Sizes) -> bool:
        names = self.dimensions.split()
        if not isinstance(value, np.ndarray) or value.ndim != len(names):
            return False
        if any(
            sizes.setdefault(n, s) != s or not (s or n[-1] == "?")
            for n, s in zip(names, value.shape)
        ):
            return False
        if self.dtypes == "any":
            return True
        if value.dtype.str[1:] not in self.dtypes.split():
            return False
        high = sizes[self.below] - 1 if self.below else _MAX_MAGNITUDE
        return not value.size or self.low <= value.min().item() <= value.max().item() <= high


def _allow_none(check: _Check) -> _Check:
    return lambda value, sizes: value is None or check(value, sizes)


def _make_type_check(kind: Any) -> _Check:
    return lambda value, _: isinstance(value, kind)


def _make_count_check(maximum: int, name: str = "") -> _Check:
    """An integer from 1 to ``maximum``, which is then the size of the dimension ``name``."""

    def check(value: object, sizes: _Sizes) -> bool:
        if not (isinstance(value, int | np.integer) and 1 <= value <= maximum):
            return False
        if name:
            sizes.update({name: int(value), "words": -(-int(value) // 64)})
        return True

    return check


def _check_views(value: object, sizes: _Sizes) -> bool:
    if not (isinstance(value, tuple) and 1 <= len(value) <= 64):
        return False
    sizes["tracks"] = len(value) * sizes["width"]
    return all(isinstance(view, str) for view in value)


def _check_steps(value: Any, _: _Sizes) -> bool:
    width = None
    for name, step in value:
        if not isinstance(name, str) or not (hasattr(step, "fit") or step in (None, "passthrough")):
            return False
        if hasattr(step, "fit"):
            if width not in (None, getattr(step, "n_features_in_", width)):
                return False
            is_fitted = hasattr(step, "n_features_in_")
            width = step.count_bits() if is_fitted and hasattr(step, "count_bits") else width
    return isinstance(value, list) and len(value) > 0


def _check_blocks(value: Any, sizes: _Sizes) -> bool:
    checks = _Array("u8", "rows words"), _Array("i4", "rows", 0), _Array("any", "rows")
    for block in value:
        block_sizes = {"words": sizes.get("words", -1)}
        if not all(check(array, block_sizes) for check, array in zip(checks, block, strict=True)):
            return False
    return isinstance(value, list)


def _check_training_set(value: Any, sizes: _Sizes) -> bool:
    checks = {"words": _Array("u8", "rows words"), "targets": _Array("f8", "rows outputs")}
    checks |= {"weights": _Array("f8", "rows", 0), "groups": _Array("i8", "rows", 0)}
    checks |= dict.fromkeys(("is_copy", "has_speaker"), _Array("b1", "rows"))
    return value.keys() == checks.keys() and all(c(value[k], sizes) for k, c in checks.items())


def _check_speakers(value: Any, sizes: _Sizes) -> bool:
    return all(
        _Array(_FLOAT, "width")(median, sizes) and _COUNT(n, sizes) for median, n in value.values()
    )


def _check_estimator(value: object, _: _Sizes) -> bool:
    return hasattr(value, "fit")


_FLOAT, _TINY = "f4 f8", 1e-30
_COUNT, _WIDTH = _make_count_check(1 << 40), _make_count_check(MAX_WIDTH, "width")
_LINEAR: dict[str, _Check] = {
    "n_features_in_": _WIDTH,
    "bit_planes_": lambda value, sizes: (
        _Array("u8", "outputs planes words")(value, sizes) and sizes["planes"] <= 8
    ),
    **dict.fromkeys(("step_", "low_", "intercept_"), _Array("f8", "outputs")),
    "bit_means_": _Array("f4", "width"),
    "alpha_": _make_type_check(Real),
    "thresholds_": _allow_none(_Array(_FLOAT, "width")),
    "training_set_": _allow_none(_check_training_set),
    "base_coef_": _allow_none(_Array("f4", "width outputs")),
}
# By class, the checks of fitted attributes and of the parameters that kernels read, in order.
SCHEMAS: dict[str, dict[str, _Check]] = {
    "SpeechPipeline": {"steps": _check_steps},
    "Augmentation": {"n_copies": lambda value, _: value == "auto" or value in range(1000)},
    "AugmentedClassifier": {"estimator_": _check_estimator, "classes_": _Array("any", "outputs")},
    "MFCC": {},
    "AcousticDescriptors": {},
    "WhisperFrames": {"revision_": _make_type_check(str)},
    "EncoderFrames": {"revision_": _make_type_check(str)},
    "KBMTransformer": {
        "top_k": _COUNT,
        "n_features_in_": _WIDTH,
        "weights_": _Array(_FLOAT, "bits", 0),
        "means_": _Array(_FLOAT, "bits width"),
        "variances_": _Array(_FLOAT, "bits width", _TINY),
        "log_likelihoods_": _make_type_check(dict),
    },
    "SubspaceKBMTransformer": {
        "precision": lambda value, _: value in ("float32", "int8"),
        "frame_step": _make_count_check(1000),
        "n_features_in_": _WIDTH,
        "views_": _check_views,
        "mean_": _Array(_FLOAT, "tracks"),
        "scale_": _Array(_FLOAT, "tracks", _TINY),
        "dimensions_": _Array("i4", "codebooks dims", 0, "tracks"),
        "centres_": _Array("f2", "codebooks centers dims"),
    },
    "SubspaceProjector": {
        "output": lambda value, _: value in ("bits", "distances"),
        "n_features_in_": _WIDTH,
        "mean_": _Array(_FLOAT, "width"),
        "scale_": _Array(_FLOAT, "width", _TINY),
        "dimensions_": _Array("i4", "codebooks dims", 0, "width"),
        "normals_": _Array("i1", "codebooks planes dims"),
    },
    "FingerprintPooler": {"n_features_in_": _WIDTH, "thresholds_": _Array(_FLOAT, "width")},
    "SpeakerNormalizer": {
        "transformer_": _check_estimator,
        "population_": _Array(_FLOAT, "width"),
        "speakers_": _check_speakers,
        "voice_checks_": lambda value, sizes: all(
            _Array(_FLOAT, "width")(weights, sizes) and isinstance(threshold, float)
            for weights, threshold in value.values()
        ),
        "training_checksums_": _Array("u4", "rows?"),
        "label_directions_": _allow_none(_Array(_FLOAT, "directions width")),
        "label_variances_": _allow_none(_Array(_FLOAT, "two", 0)),
    },
    "BinaryFingerprintClassifier": {
        "n_features_in_": _WIDTH,
        "classes_": _Array("any", "outputs"),
        "counts_": _Array("f8", "outputs width", 0),
        "fingerprints_": _Array("u1", "outputs width"),
        "binary_input_": _make_type_check(bool),
    },
    "DiscriminativeFingerprintClassifier": _LINEAR
    | {"classes_": _Array("any", "outputs"), "class_prior_": _Array("f8", "outputs", 0)},
    "FingerprintRegressor": _LINEAR
    | {
        "target_names_": _Array("any", "outputs"),
        "target_range_": _Array("f8", "two outputs"),
        "is_multi_output_": _make_type_check(bool),
    },
    "FingerprintIndex": {
        "metric": lambda value, _: value in ("jaccard", "hamming"),
        "encoder": _allow_none(_check_estimator),
        "n_bits": _allow_none(_WIDTH),
        "_blocks": _check_blocks,
    },
}
_OPTIONAL = {"feature_names_in_", "_sklearn_output_config"}


def check_state(name: str, state: State, parameters: set[str]) -> None:
    """Raise ValueError unless ``state`` is that of a consistent estimator, fitted or not."""
    schema = SCHEMAS[name]
    if unknown := state.keys() - parameters - schema.keys() - _OPTIONAL:
        raise ValueError(f"{name} has the unknown attribute {min(unknown)!r:.60}")
    fitted = {key for key in schema if key.endswith("_")}
    required = parameters | (schema.keys() - fitted) | (fitted if fitted & state.keys() else set())
    if name == "FingerprintPooler" and state.get("rule") != "median":
        required.discard("thresholds_")
    if missing := required - state.keys():
        raise ValueError(f"{name} lacks {min(missing)}")
    sizes: _Sizes = {"two": 2}
    for key, check in schema.items():
        if key in state and not check(state[key], sizes):
            raise ValueError(f"{name}.{key} has the wrong type, shape or range")
