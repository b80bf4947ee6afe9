"""Finds a processor, format or connector by name, so that adding one is one new file."""

import pkgutil
from functools import cached_property
from importlib import import_module
from inspect import isabstract
from typing import Any, Generic, TypeVar

from airflow_rcf.settings.errors import suggest
from airflow_rcf.settings.names import fold_key

Model = TypeVar("Model")


class Registry(Generic[Model]):
    """The concrete subclasses of `base` in a package's modules, and those that other packages add by entry point.

    A model goes by its `title()` and by any `aliases`. Naming its module after it spares importing the others.
    """

    def __init__(self, noun: str, package: str, base: Any, entry_points: str | None = None) -> None:
        self.noun, self._package, self._base, self._entry_points = noun, package, base, entry_points
        self._loaded: dict[str, list[type[Model]]] = {}

    def find(self, name: str) -> type[Model] | None:
        folded = fold_key(name)
        if folded in self._modules:
            for model in self._models_in(self._modules[folded]):
                if folded in self._names(model):
                    return model
        return next((model for model in self.all() if folded in self._names(model)), None)

    def all(self) -> list[type[Model]]:
        return self._all

    def refusal(self, name: str) -> str:
        titles = sorted(model.title() for model in self._all)
        return f'There is no {self.noun} "{name}".' + (suggest(name, titles) or f" Use one of: {', '.join(titles)}.")

    @cached_property
    def _all(self) -> list[Any]:
        from importlib.metadata import entry_points

        added = [point.load() for point in entry_points(group=self._entry_points)] if self._entry_points else []
        return [model for module in self._modules.values() for model in self._models_in(module)] + added

    @cached_property
    def _modules(self) -> dict[str, str]:
        found = pkgutil.iter_modules(import_module(self._package).__path__)
        return {fold_key(module.name): f"{self._package}.{module.name}" for module in found}

    def _models_in(self, module: str) -> list[type[Model]]:
        if module not in self._loaded:
            classes = (item for item in vars(import_module(module)).values() if isinstance(item, type))
            own = (item for item in classes if item.__module__ == module and issubclass(item, self._base))
            self._loaded[module] = [item for item in own if not isabstract(item)]
        return self._loaded[module]

    @staticmethod
    def _names(model: Any) -> set[str]:
        return {fold_key(name) for name in (model.title(), *getattr(model, "aliases", ()))}
