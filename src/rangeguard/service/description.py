"""Completes the OpenAPI description with the bodies that the handlers read or write themselves."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from rangeguard.service import schemas

_REFERENCE = "#/components/schemas/{model}"
_BODIES = (schemas.Line, schemas.Answer, schemas.Label, schemas.ModelChoice)


def takes(media_type: str, model: type[BaseModel] | None = None) -> dict[str, Any]:
    """A body of this type. For JSON Lines, the schema is that of each line."""
    schema = {"$ref": _REFERENCE.format(model=model.__name__)} if model else {}
    return {"content": {media_type: {"schema": schema}}}


def describe(app: FastAPI, needs_token: bool) -> None:
    description = app.openapi()
    bodies = models_json_schema([(each, "validation") for each in _BODIES], ref_template=_REFERENCE)
    description["components"]["schemas"] |= bodies[1]["$defs"]
    if needs_token:
        description["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        description["security"] = [{"token": []}]
        description["paths"]["/healthz"]["get"]["security"] = []
    app.openapi = lambda: description  # type: ignore[method-assign]
