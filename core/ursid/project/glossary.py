"""glossary.yml, which fills the columns that say `extends`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ursid.errors import ProjectError, did_you_mean
from ursid.project.definition import Definition, as_list
from ursid.project.documents import Document, KeyPath, read_yaml
from ursid.project.layout import relative, yaml_file


class _Entity(Definition):
    attributes: dict[str, dict[str, Any] | None] = {}


class Glossary(Definition):
    entities: dict[str, _Entity] = {}

    @classmethod
    def find(cls, root: Path, pipeline_folder: Path) -> "Glossary":
        file = yaml_file(root, "glossary") or yaml_file(pipeline_folder, "glossary")
        return cls.read(read_yaml(file, relative(file, root))) if file else cls()

    def extend(self, header: Document) -> Document:
        columns = [
            self._filled(column, header, ("columns", index, "extends"))
            for index, column in enumerate(as_list(header.data.get("columns")))
        ]
        taken = {column.get(key) for column in columns if isinstance(column, dict) for key in ("name", "extends")}
        for entity in map(str, as_list(header.data.get("extends"))):
            if entity not in self.entities:
                raise _unknown(entity, list(self.entities), header, ("extends",))
            for name in self.entities[entity].attributes:
                if not taken & {name, f"{entity}.{name}"}:
                    columns.append(self._filled({"extends": f"{entity}.{name}"}, header, ("extends",)))
        return replace(header, data={**header.data, "columns": columns})

    def _filled(self, column: Any, header: Document, path: KeyPath) -> Any:
        if not isinstance(column, dict) or not column.get("extends"):
            return column
        entity, _, name = str(column["extends"]).partition(".")
        if entity not in self.entities or name not in self.entities[entity].attributes:
            known = [f"{each}.{name}" for each, found in self.entities.items() for name in found.attributes]
            raise _unknown(str(column["extends"]), known, header, path)
        attribute = {"name": name} | (self.entities[entity].attributes[name] or {})
        inherited = {key: attribute[key] for key in ("name", "type", "description") if key in attribute}
        return inherited | {key: value for key, value in column.items() if value is not None}


def _unknown(name: str, known: list[str], header: Document, path: KeyPath) -> ProjectError:
    remedy = did_you_mean(name, known, "Define it in glossary.yml at the project root.")
    return ProjectError([header.problem(path, f"The glossary has no `{name}`.", remedy)])
