"""Reads one YAML file into plain data, remembering the line of every key and item."""

from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from hubwright import limits
from hubwright.errors import ModelError, Problem

Address = tuple[str | int, ...]


@dataclass(frozen=True)
class Place:
    """A position in a model file. Indexing goes deeper, and falls back to the nearest line that exists."""

    file: str
    lines: dict[Address, int] = field(repr=False, compare=False)
    address: Address = ()

    def at(self, *steps: str | int) -> "Place":
        return Place(self.file, self.lines, self.address + steps)

    def problem(self, message: str) -> Problem:
        known = (self.address[:length] for length in range(len(self.address), 0, -1))
        return Problem(self.file, next((self.lines[address] for address in known if address in self.lines), 1), message)


def read_document(path: Path, problems: list[Problem]) -> tuple[object, Place]:
    """Every scalar but null is read as text, so that a column named `007` or `true` keeps its name."""
    place = Place(str(path), {})
    try:
        if path.stat().st_size > limits.MODEL_BYTES:
            raise ModelError([place.problem(f"a model file may hold at most {limits.MODEL_BYTES // 2**20} MiB")])
        root = YAML(typ="safe", pure=True).compose(path.read_bytes())
    except OSError as error:
        hint = "; name another with --model, or draft one with `hubwright init`" * isinstance(error, FileNotFoundError)
        raise ModelError([place.problem(f"cannot read the model: {error.strerror}{hint}")]) from error
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise ModelError([Problem(str(path), mark.line + 1 if mark else 1, f"not valid YAML: {cause}")]) from error
    except (YAMLError, ValueError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        raise ModelError([place.problem(f"not valid YAML ({cause}); save the model as UTF-8 text")]) from error
    except RecursionError as error:
        raise ModelError([place.problem(f"nested deeper than {limits.MODEL_DEPTH} levels")]) from error
    return (None if root is None else _Builder(place, problems).build(root, ())), place


@dataclass
class _Builder:
    place: Place
    problems: list[Problem]
    nodes: int = 0

    def build(self, node: Node, address: Address) -> object:
        self._count(node, len(address))
        if isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                self.place.lines[*address, index] = item.start_mark.line + 1
            return [self.build(item, (*address, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            pairs = self._pairs(node, len(address))
            for name, (key, _) in pairs.items():
                self.place.lines[*address, name] = key.start_mark.line + 1
            return {name: self.build(value, (*address, name)) for name, (_, value) in pairs.items()}
        return None if str(node.tag).endswith(":null") and node.value in ("", "~", "null") else node.value

    def _pairs(self, node: MappingNode, depth: int) -> dict[str, tuple[Node, Node]]:
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            self._count(key, depth)
            if not isinstance(key, ScalarNode):
                self.problems.append(self._problem(key, "a name must be plain text"))
            elif str(key.tag).endswith(":merge"):
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(other, MappingNode):
                        merged = self._pairs(other, depth + 1) | merged
                    else:
                        self.problems.append(self._problem(key, "`<<` takes a mapping, or a list of them"))
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self.problems.append(self._problem(key, f"`{key.value}` is given twice; first on line {first}"))
            else:
                own[key.value] = key, value
        return merged | own

    def _count(self, node: Node, depth: int) -> None:
        self.nodes += 1
        if self.nodes > limits.MODEL_NODES:
            message = f"more than {limits.MODEL_NODES:,} values once its aliases are expanded"
            raise ModelError([self._problem(node, message)])
        if depth > limits.MODEL_DEPTH:
            message = f"nested deeper than {limits.MODEL_DEPTH} levels; does an alias contain itself?"
            raise ModelError([self._problem(node, message)])

    def _problem(self, node: Node, message: str) -> Problem:
        return Problem(self.place.file, node.start_mark.line + 1, message)
