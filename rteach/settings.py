"""Validated settings that are also pytrees."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, get_args

import jax
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rteach.errors import UsageError, known

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10_000)]


class Settings(BaseModel):
    """A group of settings. Floats are traced, so a new value needs no new compilation."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        traced = [name for name, field in cls.model_fields.items() if field.annotation is float]

        def flatten(settings: Settings) -> tuple[list[Any], tuple[Any, ...]]:
            static = tuple(item for item in settings if item[0] not in traced)
            return [getattr(settings, name) for name in traced], static

        def unflatten(static: tuple[Any, ...], leaves: Any) -> Settings:
            return cls.model_construct(**dict(static), **dict(zip(traced, leaves, strict=True)))

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)

    def updated(self, group: str, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, which may be given as text. Errors name `group`.`field`."""
        changes = {known(f"{group} setting", k, dict(self)): v for k, v in changes.items()}
        values = dict(self) | changes
        for name, value in changes.items():
            choices = get_args(type(self).model_fields[name].annotation)
            if choices and all(isinstance(choice, str) for choice in choices):
                values[name] = known(f"{group}.{name}", str(value), choices)
        try:
            return self.model_validate(values)
        except ValidationError as failure:
            error = failure.errors()[0]
            name, cause = str(error["loc"][0]), error["msg"].removeprefix("Value error, ")
            cause = cause.replace("Input should", "it should")
            default = getattr(self, name)
            hint = f" (the default is {default})" if isinstance(default, int | float) else ""
            typed = str(values[name])
            raise UsageError(f"{group}.{name}={typed!r}: {cause}{hint}") from None
