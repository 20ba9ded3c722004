"""Write docs/api.md from the docstrings of all that the two packages export. `make docs` runs this."""

import ast
import importlib
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
PACKAGES = ("fatfish_env", "fatfish_agents")
CONSTANTS = ("fatfish_env.actions", "fatfish_env.cards", "fatfish_env.layout")
"""The modules that define the exported constants."""
RESULTS = {
    "fatfish_env.public": ("History",),
    "fatfish_env.envs.selfplay": ("Step",),
    "fatfish_agents.analysis.advice": ("Advice",),
    "fatfish_agents.analysis.tables": ("Tables",),
    "fatfish_agents.arena.results": ("MatchResult", "ComparisonResult", "TournamentResult", "SuiteResult"),
    "fatfish_agents.exact.best_response": ("Exploitability",),
    "fatfish_agents.analysis.exploit": ("ExploitabilityBound",),
    "fatfish_agents.exact.solver": ("Solution",),
    "fatfish_agents.inputs.features": ("Features",),
    "fatfish_agents.training.curves": ("TrainingResult",),
}
"""Classes that nobody needs to import, but whose objects the exported functions return."""
INTRODUCTION = """\
# API reference

Every name that the two packages export, and the results that their functions return. `make docs` writes this page
from the docstrings, so change those and not the page. Array shapes stand in brackets, such as (games, players)."""


def page() -> str:
    """Return the whole page."""
    sections = {}
    for package in map(importlib.import_module, PACKAGES):
        sections[f"`{package.__name__}`"] = {name: getattr(package, name) for name in package.__all__}
    sections["Results"] = {
        name: getattr(importlib.import_module(module), name) for module, names in RESULTS.items() for name in names
    }
    blocks = [INTRODUCTION]
    for title, things in sections.items():
        names = sorted(things, key=str.lower)
        blocks += [f"## {title}", wrapped(", ".join(f"[`{name}`](#{name.lower()})" for name in names))]
        for name in names:
            blocks += [f"### `{name}`", *entry(name, things[name])]
    return "\n\n".join(filter(None, blocks)) + "\n"


def entry(name: str, thing: Any) -> Iterator[str]:
    """Yield the paragraphs on one function, class or constant."""
    if not callable(thing):
        yield f"`{thing!r}`. {constant_docstring(name)}"
        return
    if inspect.isfunction(thing) or is_made_by_users(thing):
        yield f"```text\n{wrapped(signature(name, thing), '    ')}\n```"
    yield markdown(inspect.getdoc(thing) or "")
    if inspect.isclass(thing):
        yield "\n".join(members(thing))


def is_made_by_users(kind: type) -> bool:
    """Return whether a class has a constructor of ours that takes no private arguments and is worth showing."""
    if not inspect.isfunction(kind.__init__) or not kind.__init__.__module__.startswith("fatfish_"):
        return False
    is_result = any(kind.__name__ in names for names in RESULTS.values())
    return not is_result and kind.__name__ not in ("Rollout", "Turns", "View")


def members(kind: type) -> Iterator[str]:
    """Yield a list item for each public method and property that a class has from our packages."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("fatfish_")]
    for name in sorted({name for base in ours for name in vars(base) if not name.startswith("_")}):
        member = getattr(kind, name)
        if inspect.isroutine(member) or isinstance(member, property):
            is_attribute = isinstance(member, property | cached_property)
            text = markdown(inspect.getdoc(member) or "")
            item = f"**`{name if is_attribute else signature(name, member)}`**: {text}"
            yield "- " + textwrap.indent(item, "  ").lstrip()


def signature(name: str, function: Any) -> str:
    """Return how a function is called, without the types. A long default is shown as an ellipsis."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        is_short = each.default is each.empty or (len(repr(each.default)) < 30 and "<" not in repr(each.default))
        parameters += [each.replace(annotation=each.empty, default=each.default if is_short else ...)]
    shown = inspect.Signature([each for each in parameters if each.name != "self"])
    return f"{name}{shown}".replace("=Ellipsis", "=...")


def markdown(docstring: str) -> str:
    """Turn the sections of a docstring, such as ``Args:``, into lists."""

    def as_list(section: re.Match[str]) -> str:
        items = re.split(r"\n(?=\S)", textwrap.dedent(section[2]).strip())
        lines = [re.sub(r"^([^:]+):", r"- `\1`:", " ".join(item.split())) for item in items]
        return f"{section[1].replace('Args', 'Arguments')}:\n\n" + "\n".join(wrapped(line, "  ") for line in lines)

    listed = re.sub(r"^(Args|Attributes|Raises):((?:\n    .*)+)", as_list, docstring, flags=re.MULTILINE)
    return listed.replace("``", "`")


def constant_docstring(name: str) -> str:
    """Return the string that follows a constant's assignment."""
    for module in map(importlib.import_module, CONSTANTS):
        for statement, following in itertools.pairwise(ast.parse(inspect.getsource(module)).body):
            if ast.unparse(statement).startswith(f"{name} = ") and isinstance(following, ast.Expr):
                return markdown(ast.literal_eval(following.value))
    raise LookupError(f"the constant {name} has no docstring in {' or '.join(CONSTANTS)}")


def wrapped(text: str, indent: str = "") -> str:
    """Break a long line."""
    return textwrap.fill(text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
