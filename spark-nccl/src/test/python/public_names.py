"""Lists the package's public names, one a line."""

import dataclasses
import inspect

import spark_nccl
import spark_nccl.ml

PROTOCOLS = ("__init__", "__enter__", "__exit__")


def public_names():
    for module in (spark_nccl, spark_nccl.ml):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def describe(path, value):
    yield path
    if inspect.isclass(value):
        yield from members(path, value)
    elif inspect.isroutine(value):
        for position, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.name != "self" and not parameter.name.startswith("_"):
                yield f"{path}({parameter.name})"
                if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                    yield f"{path}({parameter.name}) at {position}"
                if parameter.default is not parameter.empty:
                    yield f"{path}({parameter.name}) is optional"


def members(path, kind):
    """What another package defines is that package's to keep, so only the base class is listed."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("spark_nccl")]
    for base in {base for ours in own for base in ours.__bases__} - {*own, object}:
        yield f"{path} extends {base.__module__}.{base.__name__}"
    if dataclasses.is_dataclass(kind):
        yield from (f"{path}.{field.name}" for field in dataclasses.fields(kind))
    for name in {name for ours in own for name in vars(ours)}:
        if not name.startswith("_") or name in PROTOCOLS:
            yield from describe(f"{path}.{name}", getattr(kind, name))


if __name__ == "__main__":
    print(*sorted(set(public_names())), sep="\n")
