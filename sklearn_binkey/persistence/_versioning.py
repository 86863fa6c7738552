"""How objects are pickled: under their public name, and with a format version."""

from typing import ClassVar

from sklearn.base import BaseEstimator

from ._migrations import State, migrate_state

FORMAT_VERSION = 3


def export[T](definition: T) -> T:
    """Give a public class or function the path that users import it by.

    Pickle records that path, so saved models do not depend on the private modules.
    """
    definition.__module__ = "sklearn_binkey"
    return definition


class Versioned:
    """An object that is saved with a format version, and migrated when it is loaded."""

    # Attributes that `_build_derived_state` computes from the fitted ones. They are never saved.
    _derived_attributes: ClassVar[tuple[str, ...]] = ()

    def _build_derived_state(self) -> None:
        """Convert the fitted attributes to the memory layout of the kernels."""

    def __getstate__(self) -> State:
        state = dict(super().__getstate__())  # type: ignore[call-overload]
        for name in self._derived_attributes:
            state.pop(name, None)
        return state | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, and this release of "
                f"sklearn-binkey reads formats up to {FORMAT_VERSION}. Upgrade sklearn-binkey."
            )
        migrate_state(type(self), state, version)
        getattr(super(), "__setstate__", vars(self).update)(state)
        if any(name.endswith("_") for name in state):
            self._build_derived_state()


class VersionedEstimator(Versioned, BaseEstimator):
    """The base class of this package's estimators."""
