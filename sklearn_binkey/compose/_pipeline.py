"""A pipeline that routes speakers to its steps and predicts in batches."""

from collections.abc import Sequence
from inspect import signature
from typing import Self

import numpy as np
from joblib import Memory
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter
from sklearn.utils.validation import check_is_fitted
lazy from sklearn.metrics import accuracy_score

from .._core.atomic import restore_on_error
from .._core.base import get_row_index, require_delegate
from .._core.groups import route_to_steps
from .._core.targets import get_hard_labels, is_soft
from .._core.types import Groups, Items, Labels
from .._core.validation import as_items, check_choice, check_labels, materialize_iterator
from ..audio._alterations import is_copy
from ..audio._executor import BATCH_SIZE
from ..audio._recording import find_speaker_codes, get_path
from ..binary._thresholds import sample_median_rows
from ..persistence._versioning import VersionedEstimator, export
from ._augmentation import Augmentation, find_copies
from ._batching import (
    call_on_groups,
    concatenate_rows,
    count_batchable_steps,
    map_pipeline,
    reads_audio,
    split_by_speaker,
    strip_for_workers,
    take_leading_rows,
)
from ._parts import get_model_parts


def _get_base(pipeline: SpeechPipeline) -> object:
    return super(SpeechPipeline, pipeline)


@export
class SpeechPipeline(VersionedEstimator, Pipeline):
    """A ``Pipeline`` that gives the recordings' speakers to steps whose ``fit`` takes ``groups``.

    Those steps cross-validate internally, and can then keep a speaker on one side of each split.
    Every ``make_*`` function returns one.

    Predictions and scores are computed in batches, so the frames of a large X are never all in
    memory. A step of your own can set the class attribute ``rows_are_independent`` to True, if its
    result for an item never depends on the other items of X, or to False, to get all of X at once.

    Parameters
    ----------
    steps, transform_input, memory, verbose
        As in ``Pipeline``. ``memory`` is refused for paths: use the front end's ``cache``.
    augment : bool or Augmentation, default=False
        Fit on the recordings and on altered copies of them. Copies exist only inside `fit`, so none
        can reach a test fold. Each keeps its original's label, speaker, text and group. A step
        whose ``fit`` takes ``is_copy`` gets a mask of them. Copies are never augmented again.
    """

    def __init__(
        self,
        steps: list[tuple[str, BaseEstimator]],
        *,
        augment: bool | Augmentation = False,
        transform_input: Sequence[str] | None = None,
        memory: str | Memory | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.augment = augment

    def __getitem__(self, index: int | str | slice) -> BaseEstimator:
        part = super().__getitem__(index)
        if isinstance(index, slice) and index.indices(len(self))[0] == 0:
            part.augment = self.augment  # only leading steps take recordings
        return part

    def get_augmentation(self) -> Augmentation | None:
        """The settings that ``augment`` stands for, or None if there is nothing to augment."""
        if not isinstance(self.augment, Augmentation):
            check_choice(self.augment, "augment, if not an Augmentation,", (True, False, None))
        if not self.augment or not reads_audio(self[0]):
            return None
        return self.augment if isinstance(self.augment, Augmentation) else Augmentation()

    def fit(
        self,
        X: Items,
        y: Labels | None = None,
        groups: Groups = None,
        *,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Fit the steps. ``groups`` replaces X's own speakers in inner cross-validation.

        ``sample_weight`` goes to every step that takes it. For the fingerprint classifiers, y may
        be soft labels: a table with each class's votes or shares in a column.
        """
        self._call_fit("fit", X, y, groups, params | self._route_weights(sample_weight))
        return self

    @require_delegate(lambda pipeline: pipeline[-1])
    @restore_on_error
    def partial_fit(
        self,
        X: Items,
        y: Labels,
        classes: Labels | None = None,
        groups: Groups = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Update the last step with new recordings, of known classes or of new ones.

        The earlier steps stay as the first call, or `fit`, left them, so give that one a varied
        set. The earlier audio is not needed: the last step keeps its fingerprints, unless
        `drop_training_data` has removed them.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, groups, sample_weight=sample_weight)
        items, last_step = as_items(X), self[-1]
        check_consistent_length(items, y, sample_weight)
        n_earlier = getattr(last_step, "count_training_recordings", lambda: 0)()
        augmentation = self.get_augmentation() or Augmentation(0)
        data = augmentation.augment_items(
            items, groups, get_model_parts(self).sample_rate, n_earlier
        )
        for _, step in self.steps[:-1]:
            if hasattr(step, "enroll_new_speakers"):
                step.enroll_new_speakers(items)
        with data.report_originals():
            vectors = self._transform_to_last_step(data.items if data.is_copy.any() else items)
        metadata: dict[str, object] = {
            "groups": data.groups,
            "is_copy": data.is_copy,
            "classes": classes,
        }
        metadata["sample_weight"] = data.repeat_rows(sample_weight)
        accepted = signature(last_step.partial_fit).parameters
        last_step.partial_fit(
            vectors, data.repeat_rows(y), **{k: v for k, v in metadata.items() if k in accepted}
        )
        return self

    def recenter(self, X: Items) -> Self:
        """Adapt a fitted fingerprint recipe to another language or microphone, without labels.

        Each bit's threshold moves to the center of X, so X needs a mix of emotions like that in
        training: on recordings that are nearly all neutral, neutral stops being predicted.
        """
        check_is_fitted(self)
        index = next(
            (i for i, (_, step) in enumerate(self.steps) if hasattr(step, "recenter")), None
        )
        if index is None:
            raise ValueError(
                "No step can be recentered. Use make_fingerprint_pipeline without adapt."
            )
        head = Pipeline([*self.steps[:index], ("_end", "passthrough")])
        self[index].recenter(head.transform(sample_median_rows(as_items(X))))
        return self

    @require_delegate(lambda pipeline: pipeline[-1])
    def drop_training_data(self) -> Self:
        """Remove the fingerprints and labels that the last step keeps for `partial_fit`."""
        self[-1].drop_training_data()
        return self

    @require_delegate(_get_base)
    def fit_transform(
        self, X: Items, y: Labels | None = None, groups: Groups = None, **params: object
    ) -> np.ndarray:
        """Fit the steps as `fit` does, and return the last one's output for X, without copies."""
        return self._call_fit("fit_transform", X, y, groups, params)

    @require_delegate(_get_base)
    def predict(self, X: Items, **params: object) -> np.ndarray:
        """As ``Pipeline.predict``."""
        return self._call_in_batches("predict", X, params)

    @require_delegate(_get_base)
    def predict_proba(self, X: Items, **params: object) -> np.ndarray:
        """As ``Pipeline.predict_proba``."""
        return self._call_in_batches("predict_proba", X, params)

    @require_delegate(_get_base)
    def predict_log_proba(self, X: Items, **params: object) -> np.ndarray:
        """As ``Pipeline.predict_log_proba``."""
        return self._call_in_batches("predict_log_proba", X, params)

    @require_delegate(_get_base)
    def decision_function(self, X: Items, **params: object) -> np.ndarray:
        """As ``Pipeline.decision_function``."""
        return self._call_in_batches("decision_function", X, params)

    @require_delegate(_get_base)
    def transform(self, X: Items, **params: object) -> np.ndarray:
        """As ``Pipeline.transform``."""
        return self._call_in_batches("transform", X, params)

    @require_delegate(_get_base)
    def score(
        self,
        X: Items,
        y: Labels | None = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> float:
        """As ``Pipeline.score``."""
        if is_classifier(self) and is_soft(y):
            y = get_hard_labels(y)
        if params or len(self) == 1:
            return super().score(X, y, sample_weight, **params)
        if getattr(type(self[-1]), "score", None) is ClassifierMixin.score:
            return accuracy_score(y, self.predict(X), sample_weight=sample_weight)
        check_is_fitted(self)
        return Pipeline(self.steps[-1:]).score(self._transform_to_last_step(X), y, sample_weight)

    def get_metadata_routing(self) -> MetadataRouter:
        """The steps' routing, and the request of `fit` itself for ``groups``."""
        request = MetadataRequest(owner=self)
        request.fit.add_request(param="groups", alias=True)
        return super().get_metadata_routing().add_self_request(request)

    def _transform_to_last_step(self, X: Items) -> np.ndarray:
        return SpeechPipeline([*self.steps[:-1], ("_end", "passthrough")]).transform(X)

    def _route_weights(self, sample_weight: ArrayLike | None) -> dict[str, object]:
        params = route_to_steps(self, sample_weight=sample_weight)
        if sample_weight is not None and not params:
            raise ValueError("No step of this pipeline takes sample_weight.")
        return params

    @restore_on_error
    def _call_fit(
        self, method: str, X: Items, y: Labels | None, groups: Groups, params: dict[str, object]
    ) -> np.ndarray:
        X, fit = materialize_iterator(X), getattr(super(), method)
        if self.memory is not None and reads_audio(self[0]) and any(map(get_path, as_items(X))):
            raise ValueError(
                "memory is keyed on a file's name, so a rewritten file would give stale frames. "
                "Remove it, and pass the directory as the front end's cache."
            )
        augmentation = self.get_augmentation()
        if augmentation is None or any(map(is_copy, items := as_items(X))):
            groups = find_speaker_codes(X) if groups is None else groups
            metadata = route_to_steps(self, groups=groups, is_copy=find_copies(X))
            return fit(X, y, **metadata | params)
        if y is not None and is_classifier(self) and not is_soft(y):
            y = check_labels(y)  # an error must give indices into X, not into its copies
        check_consistent_length(items, y)
        data = augmentation.augment_items(items, groups, get_model_parts(self).sample_rate)
        metadata = route_to_steps(self, groups=data.groups, is_copy=data.is_copy)
        metadata |= {name: data.repeat_rows(value) for name, value in params.items()}
        with data.report_originals():
            output = fit(data.items, data.repeat_rows(y), **metadata)
        return output if output is self else take_leading_rows(output, len(items), get_row_index(X))

    def _call_in_batches(self, method: str, X: Items, params: dict[str, object]) -> np.ndarray:
        X = materialize_iterator(X)
        count = 0
        if not params and reads_audio(self[0]) and len(items := as_items(X)) > BATCH_SIZE:
            check_is_fitted(self)
            if len(groups := split_by_speaker(self, items)) > 1:
                return call_on_groups(getattr(super(), method), items, groups, get_row_index(X))
            count = count_batchable_steps(self, items)
        if not count:
            return getattr(super(), method)(X, **params)
        head, tail = Pipeline(list(map(strip_for_workers, self.steps[:count]))), self.steps[count:]
        batches = map_pipeline(getattr(head, "transform" if tail else method), head, items)
        rows = concatenate_rows((batch.result for batch in batches), len(items), get_row_index(X))
        return getattr(Pipeline(tail), method)(rows) if tail else rows  # type: ignore[return-value]
