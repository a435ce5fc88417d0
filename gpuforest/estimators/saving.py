"""Estimators in model files and in pickles, which hold the same document of a fitted model."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpuforest.forest.checks import check_all
from gpuforest.io.model_file import container
from gpuforest.io.model_file.fields import CheckedFields
from gpuforest.io.model_file.sections import Document, rebuild_parameters

Kind = TypeVar("Kind", bound=type)


def public(kind: Kind) -> Kind:
    """Pickle a class as ``gpuforest.Name``, so that no pickle depends on where it is defined."""
    kind.__module__ = "gpuforest"
    return kind


class Saveable(BaseEstimator):
    """A subclass turns its `fitted_attributes` into fields of a document, and back."""

    fitted_attributes: ClassVar[tuple[str, ...]]

    def fitted_fields(self) -> Document:
        raise NotImplementedError

    def restore(self, fields: CheckedFields) -> None:
        """Check the fields, which may come from an edited file, and become fitted."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to the file `path`, which `gpuforest.load` reads back."""
        container.write(path, to_document(self))

    def __sklearn_is_fitted__(self) -> bool:
        return self.fitted_attributes[0] in vars(self)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in super().__getstate__().items() if k not in self.fitted_attributes}
        if self.__sklearn_is_fitted__():
            state["saved_model"] = {"format": container.FORMAT, **self.fitted_fields()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle takes its default."""
        document = state.pop("saved_model", None)
        super().__setstate__(defaults_of(type(self)) | state)
        if document is not None:
            container.check_format(document["format"], "This pickle")
            self.restore(CheckedFields(document))


def defaults_of(kind: type) -> dict[str, Any]:
    """The default parameters of one of gpuforest's own classes, or of a user's subclass of one."""
    return next(base for base in kind.__mro__ if base.__module__ == "gpuforest")().get_params(False)


def to_document(model: Saveable) -> Document:
    """Parameters that are code, or have a state, are replaced by their results."""
    if type(model).__module__ != "gpuforest":
        raise TypeError(f"A model file cannot hold a {type(model).__name__}, which is a subclass.")
    check_is_fitted(model)
    check_all(parameters := model.get_params(deep=False))
    if callable(parameters.get("oob_score")):
        parameters["oob_score"] = True
    if not isinstance(parameters["random_state"], Integral | None):
        parameters["random_state"] = getattr(model, "seed_", None)
    if not isinstance(parameters.get("cv"), Integral | None):
        parameters.update(cv=None, ccp_alpha=model.ccp_alpha_)
    return {"kind": type(model).__name__, "parameters": parameters, **model.fitted_fields()}


def from_document(fields: CheckedFields, kinds: Iterable[type[Saveable]]) -> Any:
    """The model that `to_document` described, which must be of one of these kinds."""
    name, by_name = fields.get("kind", str), {kind.__name__: kind for kind in kinds}
    fields.check("kind", name in by_name, f"one of {', '.join(by_name)}, unlike {name!r}")
    kind = by_name[name]
    model = kind(**rebuild_parameters(fields.section("parameters"), defaults_of(kind)))
    model.restore(fields)
    return model
