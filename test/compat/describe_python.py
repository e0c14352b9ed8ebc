"""Prints facts about the public names of the podscale package on PYTHONPATH, one a line."""

import dataclasses
import importlib
import inspect
import pkgutil
from inspect import Parameter


def describe_module(name):
    module = importlib.import_module(name)
    print(name, "is a module")
    for member in module.__all__:
        describe(f"{name}.{member}", getattr(module, member))
    for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not child.name.startswith("_"):
            describe_module(f"{name}.{child.name}")


def describe(path, value):
    if inspect.isclass(value):
        describe_class(path, value)
    elif isinstance(value, (staticmethod, classmethod)):
        print(path, "is a", type(value).__name__)
        describe_function(path, value.__func__)
    elif isinstance(value, property):
        print(path, "is a property")
        if value.fset:
            print(path, "can be set")
    elif inspect.isfunction(value):
        describe_function(path, value)
    else:
        print(path, "is", repr(value))


def describe_class(path, cls):
    print(path, "is a class")
    for base in cls.__mro__[1:]:
        if not base.__name__.startswith("_"):
            print(path, "inherits from", base.__name__)
    if dataclasses.is_dataclass(cls):
        for position, field in enumerate(dataclasses.fields(cls)):
            print(f"{path}.{field.name} is dataclass field {position}, of type {field.type}")
    # Members that only Ray's or Dask's base classes define are not podscale's to keep.
    own_classes = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "podscale"]
    for name in sorted({name for base in own_classes for name in vars(base)}):
        value = inspect.getattr_static(cls, name)
        is_special_method = name.endswith("__") and inspect.isfunction(value)
        if is_special_method or not name.startswith("_"):
            describe(f"{path}.{name}", value)


def describe_function(path, function):
    print(path, "is an async function" if inspect.iscoroutinefunction(function) else "is a plain function")
    required = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            # Callers never see the name of *args or **kwargs, but they do depend on where *args begins.
            start = f" from position {position}" if parameter.kind == Parameter.VAR_POSITIONAL else ""
            print(f"{path} takes {parameter.kind.description} arguments{start}")
            continue
        name = f"{path}({parameter.name})"
        print(name, "is", parameter.kind.description)
        if parameter.kind != Parameter.KEYWORD_ONLY:
            print(name, "is at position", position)
        if parameter.default is Parameter.empty:
            required.append(parameter.name)
        else:
            print(name, "defaults to", repr(parameter.default))
    print(path, "requires exactly", sorted(required))


describe_module("podscale")
