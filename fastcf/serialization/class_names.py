"""Finds the class that a model file names among those that are defined. Nothing is imported."""

from typing import Any, TypeVar

from fastcf.utils.errors import InputError

Base = TypeVar("Base")


def is_built_in(definition: Any) -> bool:
    """Return whether a class or function is defined in the fastcf package."""
    return str(definition.__module__).startswith("fastcf.")


def get_qualified_name(user_class: type) -> str:
    """Return "module:qualified name", by which a file identifies a class outside fastcf."""
    return f"{user_class.__module__}:{user_class.__qualname__}"


def list_subclasses(base: type[Base]) -> list[type[Base]]:
    """Return the subclasses of `base` at any depth. Siblings are in order of definition."""
    subclasses = []
    for child in base.__subclasses__():
        subclasses += [child, *list_subclasses(child)]
    return subclasses


def find_user_class(base: Any, qualified_name: str) -> Any:
    """Return the subclass of `base` outside fastcf that has this `qualified_name`.

    A redefined class, as in a notebook, resolves to its latest definition. A class that has moved
    to another module is found if its name is unambiguous.
    """
    module_name, _, class_name = qualified_name.rpartition(":")
    matches = {
        get_qualified_name(subclass): subclass
        for subclass in list_subclasses(base)
        if subclass.__name__ == class_name.rpartition(".")[2] and not is_built_in(subclass)
    }
    if qualified_name in matches:
        return matches[qualified_name]
    if len(matches) == 1:
        return matches.popitem()[1]
    if matches:
        raise InputError(f"the file's class {qualified_name} could be any of {', '.join(matches)}")
    raise InputError(
        f"the file needs the class {class_name}, which was in {module_name}. fastcf never imports "
        "what a file names, so define or import that class before you load it"
    )
