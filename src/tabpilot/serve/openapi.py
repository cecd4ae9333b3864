"""The OpenAPI document, whose rows and answers are those of the model that is serving."""

import json
from typing import Any

import polars as pl

from tabpilot.data.schema import CategoryColumn, Column, DateColumn, NumberColumn
from tabpilot.findings import collecting
from tabpilot.scoring.model import Model
from tabpilot.serve.answers import MOST_EXPLAINED, MOST_ROWS, example_body

Json = dict[str, Any]
_TEXT = {"type": "string"}
_FINDING = {"code": _TEXT, "columns": {"type": "array", "items": _TEXT}, "message": _TEXT, "level": _TEXT}
_REFUSAL = {"detail": _TEXT, "row": {"type": ["integer", "null"]}, "column": {"type": ["string", "null"]}}


def describe(document: Json, model: Model, needs_token: bool) -> Json:
    """Add the model to FastAPI's own `document` of the routes."""
    example = json.loads(example_body(model))
    with collecting():
        answer = model.predict(example["rows"])
    schemas = {
        "Row": _record({column.name: _column(column) for column in model.schema.columns}),
        "Prediction": _record({name: _kind(dtype) for name, dtype in answer.schema.items()}),
        "Explanation": {"type": "object", "additionalProperties": {"type": ["number", "string", "null"]}},
        "Finding": _record(_FINDING),
        "Refusal": {**_record(_REFUSAL), "required": ["detail"]},
    }
    document["info"] |= {"version": model.id, "description": "; ".join(head.task.describe() for head in model.heads)}
    document["components"] = {"schemas": schemas}
    for path, line, most in (("/predict", "Prediction", MOST_ROWS), ("/explain", "Explanation", MOST_EXPLAINED)):
        rows = _json("The rows.", _record({"rows": {**_list("Row"), "maxItems": most}}), example=example)
        lines = _record({"model": _TEXT, f"{line.lower()}s": _list(line), "findings": _list("Finding")})
        document["paths"][path]["post"] |= {
            "requestBody": {**rows, "required": True},
            "responses": {
                "200": _json("One for each row, in order, and the model that made them.", lines),
                "413": _json("Too many bytes or rows.", _named("Refusal")),
                "422": _json("A bad row, counted from 0, and its column.", _named("Refusal")),
            },
        }
    if needs_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"], document["paths"]["/health"]["get"]["security"] = [{"token": []}], []
    return document


def _column(column: Column) -> Json:
    if isinstance(column, NumberColumn):
        return {"type": ["number", "null"], "description": "A number."}
    if isinstance(column, CategoryColumn):
        words = f"A category with {len(column.levels):,} levels. Any other is scored as new."
        return {"type": ["string", "number", "boolean", "null"], "description": words, "examples": column.levels[:10]}
    if isinstance(column, DateColumn):
        words = f"A date or time, as 2031-03-05 or 2031-03-05T10:00:00. With no offset it is in {column.zone}."
        return {"type": ["string", "null"], "description": words}
    return {"type": ["string", "null"], "description": "Text."}


def _kind(dtype: pl.DataType) -> Json:
    kinds: dict[type, str] = {float: "number", int: "integer", bool: "boolean", list: "array"}
    return {"type": kinds.get(dtype.to_python(), "string")}


def _record(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(name: str) -> Json:
    return {"type": "array", "items": _named(name)}


def _json(description: str, schema: Json, **more: Any) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema, **more}}}
