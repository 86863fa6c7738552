"""Ready-made pipelines from recordings to labels."""

from typing import Literal, NamedTuple

from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ._core.types import Seed
from ._core.validation import check_choice
from .audio._waveform import SpeechOnly
from .binary._kbm import KBMTransformer
from .binary._pooler import FingerprintPooler
from .binary._projection import SubspaceProjector
from .binary._subspace import SubspaceKBMTransformer
from .binary._views import VIEWS
from .compose._augmentation import Augmentation
from .compose._fusion import FeatureFusion, make_logistic_regression
from .compose._normalizer import Adaptation, SpeakerNormalizer
from .compose._pipeline import SpeechPipeline
from .encoders._whisper_frames import WhisperFrames
from .ensemble._c45 import C45Classifier
from .ensemble._stacking import StackingCClassifier
from .frames._base import FrontEnd
from .frames._descriptors import PRESETS, AcousticDescriptors
from .frames._mfcc import MFCC
from .functionals._functionals import PRESETS as FUNCTIONAL_PRESETS
from .functionals._functionals import Functionals
from .functionals._prosodic import ProsodicFeatures
from .linear._discriminative import DiscriminativeFingerprintClassifier
from .linear._jaccard_classifier import BinaryFingerprintClassifier
from .linear._regressor import FingerprintRegressor
from .persistence._versioning import export
from .selection._floating import FloatingFeatureSelector
from .selection._gain_ratio import gain_ratio
from .text._spotter import PhraseSpotter

# Sampling weights by name prefix. Pitch is one column and the most informative; the mel bands and
# cepstra are 40 columns for one spectrum; jitter and shimmer are noisy.
_PREFIX_WEIGHTS = {"log_f0": 6, "mel": 0.4, "mfcc": 0.5, "jitter": 0.3, "shimmer": 0.3}
_DESCRIPTOR_WEIGHTS = {
    name: next((weight for prefix, weight in _PREFIX_WEIGHTS.items() if name.startswith(prefix)), 1)
    for name in PRESETS["full"].names
}


class _Recipe(NamedTuple):
    front_end: FrontEnd | None
    encoder: SubspaceKBMTransformer | SubspaceProjector


def _make_whisper_recipe(size: str, layers: tuple[int, ...]) -> _Recipe:
    front_end = WhisperFrames(
        f"openai/whisper-{size}", layers, unit_variance=True, pooling="moments"
    )
    return _Recipe(front_end, SubspaceProjector())


_PREDICTORS = {
    "classification": DiscriminativeFingerprintClassifier,
    "regression": FingerprintRegressor,
}
type RecipeName = Literal["acoustic", "whisper-tiny", "whisper", "whisper-small", "precomputed"]
_RECIPES: dict[str, _Recipe] = {
    # The "value" view is left out: it mostly encodes the speaker and the microphone.
    "acoustic": _Recipe(
        AcousticDescriptors(),
        SubspaceKBMTransformer(
            2048,
            16,
            6,
            views=VIEWS[1:],
            feature_weights=_DESCRIPTOR_WEIGHTS,
            frame_step=3,
            precision="int8",
        ),
    ),
    "whisper-tiny": _make_whisper_recipe("tiny", (1, 2)),
    "whisper": _make_whisper_recipe("base", (2, 3, 4)),
    "whisper-small": _make_whisper_recipe("small", (5, 6, 7, 8)),
    "precomputed": _Recipe(None, SubspaceKBMTransformer(1024, 32, 10)),
}


@export
def make_binary_key_pipeline(
    n_components: int = 2048,
    *,
    sample_rate: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> SpeechPipeline:
    """The method of Anguera, Movellan and Ferrarons, "Emotions recognition using binary
    fingerprints".

    The steps are ``mfcc``, ``kbm``, ``pool`` and ``clf``. The pooler outputs counts, so that a
    class's fingerprint comes from all its frames; the share of bits is therefore ``clf__density``.

    Parameters
    ----------
    n_components : int, default=2048
        The size of the background model, and so of a fingerprint.
    sample_rate : int, optional
        The rate of bare waveforms in X, which are refused without it.
    random_state : int, RandomState or None, default=None
    n_jobs : int, optional
        The number of threads. -1 uses all cores.
    """
    return SpeechPipeline(
        [
            ("mfcc", MFCC(input_rate=sample_rate, speech_only=True, n_jobs=n_jobs)),
            ("kbm", KBMTransformer(n_components, random_state=random_state, n_jobs=n_jobs)),
            ("pool", FingerprintPooler(rule="counts")),
            ("clf", BinaryFingerprintClassifier()),
        ]
    )


@export
def make_fingerprint_pipeline(
    frames: RecipeName | FrontEnd = "acoustic",
    *,
    task: Literal["classification", "regression"] = "classification",
    adapt: Adaptation | None = None,
    augment: bool | Augmentation = True,
    speech_only: SpeechOnly = True,
    sample_rate: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> SpeechPipeline:
    """The recommended recipe: subspace fingerprints and a discriminative classifier.

    The steps are ``frames``, ``kbm``, ``pool`` and ``clf``. The Whisper recipes pool in ``frames``,
    so their ``kbm`` is a `SubspaceProjector` and they have no ``pool``. A fingerprint has 32,768
    bits.

    Parameters
    ----------
    frames : str or FrontEnd, default="acoustic"
        ``"acoustic"`` is `AcousticDescriptors`, which needs no download. ``"whisper-tiny"``,
        ``"whisper"`` and ``"whisper-small"`` are `WhisperFrames` of rising accuracy and cost.
        ``"precomputed"`` has no front end, for X that is your own (n_frames, n_dims) arrays.
    task : {"classification", "regression"}, default="classification"
        Whether ``clf`` is a `DiscriminativeFingerprintClassifier` or a `FingerprintRegressor`.
    adapt : {"enrolled", "batch"}, optional
        Put the steps before ``clf`` inside a `SpeakerNormalizer`, named ``speaker``. Their
        parameters are then reached as ``speaker__transformer__kbm__n_codebooks`` and so on.
    augment : bool or Augmentation, default=True
        Also fit on noisy, reverberant, telephone and speed-changed copies. See `SpeechPipeline`.
    speech_only : bool, default=True
        Pool only the detected speech, unless the given `FrontEnd` sets this itself.
    sample_rate : int, optional
        The rate of bare waveforms in X, which are refused without it.
    random_state : int, RandomState or None, default=None
    n_jobs : int, optional
        The number of threads. -1 uses all cores.

    Examples
    --------
    >>> from sklearn_binkey import datasets, make_fingerprint_pipeline
    >>> speech = datasets.make_emotional_speech(n_speakers=4, n_repeats=2)
    >>> model = make_fingerprint_pipeline(random_state=0).fit(speech.data[10:], speech.target[10:])
    >>> model.predict(speech.data[:1]).tolist()
    ['anger']
    """
    check_choice(task, "task", _PREDICTORS)
    if isinstance(frames, FrontEnd):
        recipe = _RECIPES["whisper" if frames.is_pooled else "precomputed"]._replace(
            front_end=frames
        )
    else:
        check_choice(frames, "frames, if not a FrontEnd,", _RECIPES)
        recipe = _RECIPES[frames]
    if recipe.front_end is None and adapt is not None:
        raise ValueError("adapt needs recordings with speakers, and bare frames have none.")
    encoder = clone(recipe.encoder).set_params(random_state=random_state)
    steps: list[tuple[str, BaseEstimator]] = [("kbm", encoder)]
    if encoder.returns_table:
        encoder.set_params(output="bits" if adapt is None else "distances")
    else:
        encoder.set_params(n_jobs=n_jobs)
        steps.append(("pool", FingerprintPooler("median" if adapt is None else "rates")))
    if recipe.front_end is not None:
        front_end = clone(recipe.front_end)
        if n_jobs is not None and "n_jobs" in front_end.get_params():
            front_end.set_params(n_jobs=n_jobs)
        if sample_rate is not None:
            front_end.set_params(input_rate=sample_rate)
        if front_end.speech_only is None:
            front_end.speech_only = speech_only
        steps.insert(0, ("frames", front_end))
    if adapt is not None:
        steps = [("speaker", SpeakerNormalizer(SpeechPipeline(steps), adapt))]
    return SpeechPipeline(
        [*steps, ("clf", _PREDICTORS[task]())],
        augment=augment if recipe.front_end else False,
    )


@export
def make_svc_baseline(
    features: Literal["mfcc_mean", "mfcc_is09", "is09", "emobase", "emolarge"] = "emobase",
    *,
    sample_rate: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> SpeechPipeline:
    """The usual baseline: a class-balanced linear SVM on standardized functionals.

    The steps are ``frames``, ``functionals``, ``scale`` and ``svc``.

    Parameters
    ----------
    features : {"mfcc_mean", "mfcc_is09", "is09", "emobase", "emolarge"}, default="emobase"
        A preset of `Functionals`.
    sample_rate : int, optional
        The rate of bare waveforms in X, which are refused without it.
    random_state : int, RandomState or None, default=None
        Passed to the ``SVC``. With these settings nothing is random.
    n_jobs : int, optional
        The number of threads. -1 uses all cores.
    """
    check_choice(features, "features", FUNCTIONAL_PRESETS)
    return SpeechPipeline(
        [
            (
                "frames",
                clone(FUNCTIONAL_PRESETS[features].front_end).set_params(
                    input_rate=sample_rate, speech_only="trim", n_jobs=n_jobs
                ),
            ),
            ("functionals", Functionals(features, n_jobs=n_jobs)),
            ("scale", StandardScaler()),
            ("svc", SVC(kernel="linear", class_weight="balanced", random_state=random_state)),
        ]
    )


@export
def make_ensemble_pipeline(
    n_features: int = 100,
    *,
    sample_rate: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> SpeechPipeline:
    """The acoustic system of Schuller et al., "Speaker independent speech emotion recognition by
    ensemble classification".

    The steps are ``features`` (`ProsodicFeatures`), ``scale``, ``shortlist`` (by `gain_ratio`),
    ``select`` (a shortened SFFS with the SVM, on at most 600 recordings) and ``stack``
    (StackingC of naive Bayes, the nearest neighbor, a quadratic SVM and an unpruned C4.5 tree).

    Parameters
    ----------
    n_features : int, default=100
        How many of the 276 features to keep. Fifty more are shortlisted.
    sample_rate : int, optional
        The rate of bare waveforms in X, which are refused without it.
    random_state : int, RandomState or None, default=None
        Passed to the ``SVC``. With these settings nothing is random.
    n_jobs : int, optional
        The number of threads. -1 uses all cores.
    """
    svc = SVC(kernel="poly", degree=2, coef0=1, class_weight="balanced", random_state=random_state)
    bases = [
        ("nb", GaussianNB()),
        ("knn", KNeighborsClassifier(1)),
        ("svc", svc),
        ("tree", C45Classifier()),
    ]
    select = FloatingFeatureSelector(
        clone(svc),
        n_features,
        3,
        scoring="balanced_accuracy",
        max_samples=600,
        max_candidates=24,
        tol=0.005,
        n_jobs=n_jobs,
    )
    return SpeechPipeline(
        [
            (
                "features",
                ProsodicFeatures(input_rate=sample_rate, speech_only="trim", n_jobs=n_jobs),
            ),
            ("scale", StandardScaler()),
            ("shortlist", SelectKBest(gain_ratio, k=min(n_features + 50, 276))),
            ("select", select),
            ("stack", StackingCClassifier(bases, class_weight="balanced")),
        ]
    )


@export
def make_fusion_pipeline(
    acoustic: Literal["functionals", "fingerprints"] | Pipeline = "functionals",
    *,
    spotter: BaseEstimator | None = None,
    transcriber: BaseEstimator | None = None,
    sample_rate: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> SpeechPipeline:
    """The early fusion of Schuller et al.: acoustic features and beliefs about the words, joined.

    The steps are ``fusion``, a `FeatureFusion`, and ``clf``.

    Parameters
    ----------
    acoustic : {"functionals", "fingerprints"} or Pipeline, default="functionals"
        `make_ensemble_pipeline`, as in the paper; `make_fingerprint_pipeline`, which is faster and
        more accurate; or a pipeline of your own. Its last step classifies the joined features.
        StackingC gets logistic regression as a fifth base, since none of the paper's four adds up
        independent evidence well.
    spotter : PhraseSpotter, optional
        By default one is trained on the recordings' words. A fitted one, perhaps trained on a
        larger corpus of text, is used as it is.
    transcriber : transformer, optional
        Such as `WhisperTranscriber`, for the recordings that have no ``text``.
    sample_rate : int, optional
        The rate of bare waveforms in X, which are refused without it.
    random_state : int, RandomState or None, default=None
    n_jobs : int, optional
        The number of threads. -1 uses all cores.
    """
    if isinstance(acoustic, str):
        check_choice(acoustic, "acoustic", ("functionals", "fingerprints"))
        if acoustic == "fingerprints":
            acoustic = make_fingerprint_pipeline(random_state=random_state, n_jobs=n_jobs)
        else:
            acoustic = make_ensemble_pipeline(random_state=random_state, n_jobs=n_jobs)
            acoustic["stack"].estimators.append(("logistic", make_logistic_regression()))
    elif not isinstance(acoustic, Pipeline):
        raise TypeError(
            f"acoustic must be a name or a Pipeline, got {type(acoustic).__name__}. "
            "A wrapper such as AugmentedClassifier goes around the fusion pipeline."
        )
    if spotter is None:
        spotter = PhraseSpotter()
    elif hasattr(spotter, "classes_") and not isinstance(spotter, FrozenEstimator):
        spotter = FrozenEstimator(spotter)
    steps, augment = clone(acoustic[:-1]), getattr(acoustic, "augment", False)
    if augment:
        steps.set_params(augment=False)  # the classifier needs the copies too
    fusion = FeatureFusion(steps, spotter, transcriber)
    if sample_rate is not None:
        fusion = clone(fusion)
        names = [name for name in fusion.get_params() if name.endswith("__input_rate")]
        fusion.set_params(**dict.fromkeys(names, sample_rate))
    return SpeechPipeline(
        [("fusion", fusion), ("clf", clone(acoustic[-1]))], augment=clone(augment, safe=False)
    )
