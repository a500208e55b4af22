"""The base of every model that users write in YAML, and the wording of what they get wrong."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ursid.errors import Problem, ProjectError, did_you_mean
from ursid.project.documents import Document, KeyPath
from ursid.windows import parse_duration, parse_time

_EXPECTED = {
    "string_type": "text",
    "dict_type": "a map of `key: value` lines",
    "model_type": "a map of `key: value` lines",
    "list_type": "a list",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
}


def as_list(value: object) -> list[Any]:
    return [each for each in (value if isinstance(value, list) else [value]) if each is not None]


def _checked_time(text: str) -> str:
    parse_time(text)
    return text


OneOrMany = BeforeValidator(as_list)
Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Seconds = Annotated[float, BeforeValidator(parse_duration)]
TimeText = Annotated[str, AfterValidator(_checked_time)]


class Definition(BaseModel):
    # Other keys are judged in `key_checks`. Their values, whatever they hold, do not travel with a run.
    model_config = ConfigDict(frozen=True, extra="ignore", coerce_numbers_to_str=True, defer_build=True)

    # The key that a bare value stands for, as in `depends: [orders]`.
    short_form: ClassVar[str] = ""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, data: Any) -> Any:
        if isinstance(data, dict):
            # A key with nothing after it counts as absent.
            return {str(key): value for key, value in data.items() if value is not None and value != ""}
        return {cls.short_form: data} if cls.short_form and isinstance(data, str | int) else data

    @classmethod
    def read(cls, document: Document, at: KeyPath = ()) -> Self:
        """`at` is where in its file the document's data stands."""
        try:
            return cls.model_validate(document.data)
        except ValidationError as error:
            raise ProjectError(_explain(each, document, at) for each in error.errors()) from None


def _explain(error: ErrorDetails, document: Document, at: KeyPath) -> Problem:
    path, given = (*at, *error["loc"]), error["input"]
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    context = error.get("ctx", {})
    if error["type"] == "missing":
        return document.problem(path, f"`{key}` is missing.", "Add it.")
    if error["type"] == "value_error":
        return document.problem(path, f"`{key}`: {context['error']}" if key else str(context["error"]))
    if error["type"] == "literal_error":
        choices = context["expected"].replace("'", "`")
        meant = did_you_mean(str(given), choices.split("`")[1::2])
        return document.problem(path, f"`{key}` cannot be `{given}`.", f"{meant} Use {choices}.".lstrip())
    if expected := _EXPECTED.get(error["type"]):
        return document.problem(path, f"`{key}` must be {expected}.")
    return document.problem(path, f"`{key}`: {error['msg']}.")
