"""The table of changes that bring a saved state up to the current format."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from sklearn.linear_model import LogisticRegression

type State = dict[str, Any]


def _add_parameters(**values: object) -> Callable[[State], None]:
    return lambda state: state.update(values)


def _upgrade_front_end(state: State) -> None:
    """Format 1 read bare waveforms at ``sample_rate``, which the Whisper estimators do not have."""
    state.update(speech_only=False, input_rate=None if "sample_rate" in state else 16000)


def _upgrade_normalizer(state: State) -> None:
    if "population_" in state:
        state.update(voice_checks_={}, training_checksums_=np.zeros(0, np.uint32))
        state.update(label_directions_=None, label_variances_=None)


def _upgrade_classifier(state: State) -> None:
    """Format 1 kept no class proportions, so ``priors`` takes them to have been equal."""
    state["priors"] = None
    if "bit_planes_" in state:
        prior = np.full(len(state["classes_"]), 1 / len(state["classes_"]))
        state.update(training_set_=None, base_coef_=None, class_prior_=prior)


def _upgrade_logistic_regressions(state: State) -> None:
    """Format 1 holds logistic regressions of scikit-learn before 1.10, with C and no ``alpha``."""
    for value in state.values():
        _upgrade_nested(value)


def _upgrade_nested(value: object) -> None:
    if isinstance(value, LogisticRegression):
        attributes = vars(value)
        if "alpha" not in attributes and attributes.get("penalty") in ("l2", "deprecated", None):
            alpha = 1 / attributes["C"] if attributes.get("penalty", "l2") else 0.0
            defaults = LogisticRegression().get_params()
            attributes |= defaults | attributes | {"alpha": alpha, "C": defaults["C"]}
            attributes["l1_ratio"] = attributes["l1_ratio"] or 0.0
            for name in ("dual", "intercept_scaling"):
                if attributes["solver"] != "liblinear":
                    attributes[name] = defaults[name]
    elif isinstance(value, list | tuple):
        for item in value:
            _upgrade_nested(item)
    elif hasattr(value, "steps"):
        _upgrade_nested(value.steps)


# By class name and by the last format that needs it. A migration modifies the state in place, and
# gives a new parameter the value that reproduces the old results, not the new default.
MIGRATIONS: dict[tuple[str, int], Callable[[State], None]] = {
    ("AudioAnalyzerMixin", 1): _upgrade_front_end,
    ("FingerprintIndex", 1): _add_parameters(encoder=None),
    ("SpeakerNormalizer", 1): _upgrade_normalizer,
    ("SpeechPipeline", 1): _add_parameters(augment=False),
    ("SubspaceKBMTransformer", 1): _add_parameters(frame_step=1),
    ("SubspaceKBMTransformer", 2): _add_parameters(precision="float32"),
    ("WhisperFrames", 1): _add_parameters(pooling=None, precision="float32"),
    ("DiscriminativeFingerprintClassifier", 1): _upgrade_classifier,
    ("PhraseSpotter", 1): _add_parameters(negation=False),
    ("WhisperTranscriber", 1): _add_parameters(confidence_power=1),
    ("FloatingFeatureSelector", 1): _add_parameters(max_candidates=None),
    ("FloatingFeatureSelector", 2): _add_parameters(tol=0),
    ("FeatureFusion", 1): _upgrade_logistic_regressions,
    ("StackingCClassifier", 1): _upgrade_logistic_regressions,
}


def migrate_state(cls: type, state: State, version: int) -> None:
    """Apply the migrations of ``cls`` and of its base classes, from format ``version`` on."""
    names = {base.__name__ for base in cls.__mro__ if base.__module__.startswith("sklearn_binkey")}
    for name, last_version in sorted(MIGRATIONS, key=lambda key: key[1]):
        if name in names and version <= last_version:
            MIGRATIONS[name, last_version](state)
