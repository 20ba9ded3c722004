"""Write docs/api.md from the docstrings of all that the two packages export. `make docs` runs this."""

import ast
import importlib
import inspect
import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from fatfish_env import Agent, Game, Games

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
PACKAGES = ("fatfish_env", "fatfish_agents")
CONSTANTS = ("fatfish_env.actions", "fatfish_env.cards", "fatfish_env.layout")
"""The modules that define the exported constants."""
RESULTS = {
    "fatfish_env.public": ("History",),
    "fatfish_env.envs.jax.env": ("JaxEnv", "JaxState"),
    "fatfish_env.envs.selfplay": ("Step",),
    "fatfish_agents.analysis.advice": ("Advice",),
    "fatfish_agents.search.analysis": ("Analysis",),
    "fatfish_agents.search.beliefs": ("Belief",),
    "fatfish_agents.analysis.review": ("ReviewSummary",),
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
from the docstrings. It says what a method does or returns, and `help` has the details. Array shapes stand in
brackets, such as (games, players). A result's `to_dict()` is what its command prints with `--json`.

Many entries share these arguments:"""
_SHORT = 3
"""A text of so few words is repeated, since a reference to it would be no shorter."""
IN_MANUAL = {
    ("advise", "Args"): "studying.md#advice",
    ("match", "Args"): "arena.md",
    ("Licence", "Attributes"): "formats.md#rules-files",
    ("Rollout", "Attributes"): "own-algorithm.md#collect-whole-games",
    ("Rules", "Args"): "formats.md#rules-files",
    ("SelfPlayEnv", "Args"): "environments.md#arguments",
    ("Step", "Attributes"): "environments.md#selfplayenv",
}
"""The sections of docstrings that would repeat a page of the manual."""
COMMON = {
    "engine": '`"numba"` (the default) or `"numpy"`. The results are the same.',
    "licence_block": "Whether observations also describe the licences. By default they do if the rules have any.",
    "licences": "How many to draw with each deal, or their names.",
    "players": "2 to 6; by default 4, or what `rules` says.",
    "progress": "Show a progress bar on standard error.",
    "reward": '`"margin"`, `"score"` or `"win"`, or a weighted sum such as `{"margin": 0.5, "win": 2}`.',
    "rules": '`Rules`, a file of house rules, `"tiny"` or `"small"`. `Game` and `Games` take only `Rules`.',
}
"""The arguments that are described once, at the top. Only `train` has its own text for those that it can mix."""
MIXED_BY_TRAIN = ("licences", "players", "rules")
PLUMBING = ("chooses", "close", "counts", "fields", "from_dict", "has_printed_sizes", "of", "to_dict")
"""Methods that a user has no need to look up, or that the introduction covers."""
OF_ANY_AGENT = ("act", "batched", "end", "repeatable", "reported_counts", "spawn", "weights")
Described = dict[tuple[str, str], str]
"""For the name and the text of an argument or a member, the entry in which they first stood."""


def page() -> str:
    """Return the whole page."""
    sections: dict[str, dict[str, Any]] = {}
    for package in map(importlib.import_module, PACKAGES):
        new = [name for name in package.__all__ if not any(name in earlier for earlier in sections.values())]
        sections[f"`{package.__name__}`"] = {name: getattr(package, name) for name in new}
    sections["Results"] = {
        name: getattr(importlib.import_module(module), name) for module, names in RESULTS.items() for name in names
    }
    described: Described = {}
    blocks = [INTRODUCTION, listing({f"`{key}`": text for key, text in COMMON.items()}, "", described)]
    for title, things in sections.items():
        blocks.append(f"## {title}")
        errors = {f"`{name}`": things.pop(name).__doc__ for name in sorted(things) if name.endswith("Error")}
        for name in sorted(things, key=str.lower):
            blocks += [f"### `{name}`", *entry(name, things[name], described)]
        if errors:
            blocks += ["### Errors", listing(errors, "Errors", described)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def entry(name: str, thing: Any, described: Described) -> Iterator[str]:
    """Yield the paragraphs on one function, class or constant."""
    if not callable(thing):
        yield f"`{thing!r}`. {constant_docstring(name)}"
        return
    if inspect.isfunction(thing) or is_made_by_users(thing):
        yield f"```text\n{wrapped(signature(name, thing), '    ')}\n```"
    for paragraph in (inspect.getdoc(thing) or "").split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        if (name, title) in IN_MANUAL:
            yield f"The manual has its [{title.replace('Args', 'arguments').lower()}]({IN_MANUAL[name, title]})."
        elif title in ("Args", "Attributes"):
            items = (" ".join(item.split()).split(": ", 1) for item in re.split(r"\n(?=\S)", textwrap.dedent(body)))
            own = {f"`{key}`": text for key, text in items if title == "Attributes" or not is_common(key, name)}
            if title == "Attributes":
                yield "Attributes:"
            yield listing(own, name, described)
        elif title != "Raises":
            yield markdown(paragraph)
    if inspect.isclass(thing):
        yield listing(members(thing), name, described)


def is_common(argument: str, entry_name: str) -> bool:
    """Return whether the list at the top says all there is to say about an entry's argument."""
    return argument in COMMON and not (entry_name == "train" and argument in MIXED_BY_TRAIN)


def listing(items: dict[str, str], entry_name: str, described: Described) -> str:
    """Return a list of items. Those that an earlier entry has word for word only refer to it."""
    lines = []
    repeated = defaultdict(list)
    for key, text in items.items():
        first = described.setdefault((key, text), entry_name)
        if first == entry_name or len(text.split()) <= _SHORT:
            lines.append(f"- {key}: {markdown(text)}")
        else:
            repeated[first].append(key)
    lines += [f"- {', '.join(keys)}: As in [`{first}`](#{first.lower()})." for first, keys in repeated.items()]
    return "\n".join(wrapped(line, "  ") for line in lines)


def is_made_by_users(kind: type) -> bool:
    """Return whether a class has a constructor of ours that takes no private arguments and is worth showing."""
    if not inspect.isfunction(kind.__init__) or not kind.__init__.__module__.startswith("fatfish_"):
        return False
    is_result = any(kind.__name__ in names for names in RESULTS.values())
    return not is_result and kind.__name__ not in ("Rollout", "Turns", "View")


def members(kind: type) -> dict[str, str]:
    """Return the first paragraph on each public method and property that a class has from our packages."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("fatfish_")]
    names = {name for base in ours for name in vars(base) if name[0] != "_"}.difference(PLUMBING)
    if "act" in names and kind is not Agent:
        names.difference_update(OF_ANY_AGENT)
    found = {}
    for name in sorted(names):
        member = getattr(kind, name)
        if inspect.isroutine(member) or isinstance(member, property):
            is_attribute = isinstance(member, property | cached_property)
            summary = (inspect.getdoc(member) or "").partition("\n\n")[0]
            found[f"**`{name if is_attribute else signature(name, member)}`**"] = as_phrase(summary)
    if kind is Game:
        shared = [key for key in found if re.match(r"\W*(\w+)", key)[1] in dir(Games)]
        found = {key: text for key, text in found.items() if key not in shared}
        found[", ".join(shared)] = "As in `Games`, for this one game. Cards are `Card` objects, and licences `Licence`."
    return found


def as_phrase(summary: str) -> str:
    """Return a method's summary on one line. What it returns stands alone, as a property's value does."""
    phrase = " ".join(summary.split()).removeprefix("Return ")
    return phrase[:1].upper() + phrase[1:]


def signature(name: str, function: Any) -> str:
    """Return how a function is called, without the types. A long default is shown as an ellipsis."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        is_short = each.default is each.empty or (len(repr(each.default)) < 30 and "<" not in repr(each.default))
        parameters += [each.replace(annotation=each.empty, default=each.default if is_short else ...)]
    shown = inspect.Signature([each for each in parameters if each.name != "self"])
    return f"{name}{shown}".replace("=Ellipsis", "=...")


def markdown(text: str) -> str:
    """Return a docstring's text as Markdown."""
    return text.replace("``", "`")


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
