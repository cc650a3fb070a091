"""Validated settings that are also pytrees."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, get_args

import jax
from jax.core import Tracer
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rteach.aliases import PyTree, SettingValue
from rteach.errors import UsageError, known

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10_000)]


class Settings(BaseModel):
    """A group of settings: a frozen pydantic model that is also a pytree.

    Subclass it, and give each field a type and a default. A docstring under a field appears in
    `rteach list`. Floats are traced, so a grid over them compiles once and runs as one batch.
    Fields of other types are static, and may set shapes.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        traced = [name for name, field in cls.model_fields.items() if field.annotation is float]

        def flatten(settings: Settings) -> tuple[list[PyTree], tuple[Any, ...]]:
            static = tuple(item for item in settings if item[0] not in traced)
            return [getattr(settings, name) for name in traced], static

        def unflatten(static: tuple[Any, ...], leaves: Any) -> Settings:
            return cls.model_construct(**dict(static), **dict(zip(traced, leaves, strict=True)))

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)

    def updated(self, group: str, changes: Mapping[str, SettingValue]) -> Self:
        """A copy with `changes`, which may be given as text. Errors name `group`.`field`."""
        changes = {known(f"{group} setting", k, dict(self)): v for k, v in changes.items()}
        values = dict(self) | changes
        for name, value in changes.items():
            choices = get_args(type(self).model_fields[name].annotation)
            if (
                choices
                and not isinstance(value, Tracer)
                and all(isinstance(choice, str) for choice in choices)
            ):
                values[name] = known(f"{group}.{name}", str(value), choices)
        # A traced value cannot be checked, so the others are checked beside a stand-in.
        traced = {name: value for name, value in values.items() if isinstance(value, Tracer)}
        for name in traced:
            if (field := type(self).model_fields[name]).annotation is not float:
                raise UsageError(f"{group}.{name} sets shapes or code, so it cannot be traced")
            values[name] = 1.0 if field.is_required() else field.default
        try:
            return self.model_validate(values).model_copy(update=traced)
        except ValidationError as failure:
            error = failure.errors()[0]
            name, cause = str(error["loc"][0]), error["msg"].removeprefix("Value error, ")
            cause = cause.replace("Input should", "it should")
            default = getattr(self, name)
            hint = f" (the default is {default})" if isinstance(default, int | float) else ""
            typed = str(values[name])
            raise UsageError(f"{group}.{name}={typed!r}: {cause}{hint}") from None


Settings.__pydantic_init_subclass__()  # It is a pytree too, for a method that has no settings.
