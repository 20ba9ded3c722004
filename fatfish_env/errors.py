"""The errors that the package raises for bad input. Each message names the cause."""

import difflib
import reprlib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FatFishError(Exception):
    """The base of every error that a user's input can cause."""


class RulesError(FatFishError, ValueError):
    """Rules or a licence that describe no playable game."""


class CardError(FatFishError, ValueError):
    """Text that names no card, or a deal that the rules' box cannot give."""


class ArgumentError(FatFishError, ValueError):
    """A seat, seed, size or option outside what is allowed."""


class ActionError(FatFishError, ValueError):
    """Something that is not one of the 13 actions, or a step of a game that is over."""


class IllegalActionError(ActionError):
    """A mistake in play under ``Rules(illegal="raise")``."""


class AgentError(FatFishError, ValueError):
    """An agent that cannot be found or loaded, or that misbehaves."""


class FormatError(FatFishError, ValueError):
    """A file or a position's text that cannot be read."""


class _Short(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        return "a huge number" if x.bit_length() > 256 else super().repr_int(x, level)


def shown(value: object) -> str:
    """Return `value` as a message shows it: on one line, and short whatever its size."""
    short = _Short()
    short.maxstring = short.maxother = 60
    short.maxlevel = 2
    return " ".join(short.repr(value).splitlines())


def escaped(text: str) -> str:
    """Return text with its control characters written out, so that a terminal does not obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Return the message for a name that is not among `known`, with the nearest one."""
    names = list(known)
    nearest = difflib.get_close_matches(name[:100].lower(), names, 1) if isinstance(name, str) else []
    advice = f"did you mean {nearest[0]!r}? Choose" if nearest else "choose"
    return f"unknown {what} {shown(name)}: {advice} from {', '.join(names)}"


@contextmanager
def error_context(where: object) -> Iterator[None]:
    """Put `where`, a file, a line or a key, in front of the message of any error that bad input causes."""
    try:
        yield
    except FatFishError as error:
        raise type(error)(f"{where}: {error}") from None
    except (OSError, UnicodeError, RecursionError, zlib.error) as error:
        raise FormatError(f"{where}: {getattr(error, 'strerror', None) or error}") from None
