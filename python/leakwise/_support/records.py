"""Dataclasses to and from strict JSON, checked against their annotations."""

import math
from typing import Any

import numpy as np

_NUMBERS = {"type": "array", "items": {"type": ["number", "null"]}}


def to_record(value: Any) -> Any:
    """Plain dicts, lists, text and numbers. In an array, NaN becomes None."""
    import msgspec

    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=np.ndarray.tolist))


def from_record[T](record: Any, kind: type[T]) -> T:
    """Raises ValueError, naming the field, for a value of the wrong type."""
    import msgspec

    try:
        return msgspec.convert(record, kind, dec_hook=_array)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def json_schema(kind: type) -> dict[str, Any]:
    import msgspec

    return msgspec.json.schema(kind, schema_hook=lambda _: dict(_NUMBERS))


def _array(kind: Any, values: Any) -> Any:
    (dtype,) = kind.__args__[-1].__args__
    return np.array(values, dtype)


class AsNumbers:
    """Annotates an array field so that pydantic, and with it FastAPI, treats it as a list of numbers."""

    def __get_pydantic_core_schema__(self, kind: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        numbers = core_schema.list_schema(core_schema.nullable_schema(core_schema.float_schema()))
        to_list = core_schema.plain_serializer_function_ser_schema(
            lambda array: [None if math.isnan(value) else value for value in array.tolist()], return_schema=numbers
        )
        return core_schema.no_info_after_validator_function(
            lambda values: _array(kind, values), numbers, serialization=to_list
        )
