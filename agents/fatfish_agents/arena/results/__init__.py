"""What the arena returns. Each result prints as text, gives pandas tables and JSON, and can be read back."""

import os

from fatfish_agents.arena.figures import FORMAT_VERSION
from fatfish_agents.arena.results.comparison import ComparisonResult
from fatfish_agents.arena.results.display import RESULT_FILE
from fatfish_agents.arena.results.match import MatchResult
from fatfish_agents.arena.results.suite import SuiteResult, SuiteRow
from fatfish_agents.arena.results.tournament import Rating, TournamentResult
from fatfish_env.errors import FatFishError, FormatError, error_context, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.utils.files import read_json

__all__ = ["ComparisonResult", "MatchResult", "Rating", "SuiteResult", "SuiteRow", "TournamentResult", "read_result"]

Result = MatchResult | ComparisonResult | TournamentResult | SuiteResult
_KINDS: dict[str, type[Result]] = {
    kind.FORMAT: kind for kind in (MatchResult, ComparisonResult, TournamentResult, SuiteResult)
}


def read_result(path: str | os.PathLike[str]) -> Result:
    """Return a stored result of `match`, `compare` or `tournament`. No agent is loaded.

    Args:
        path: The folder that was given as ``out``, or a file with what ``--json`` printed.
    """
    file = file_path(path) / RESULT_FILE if file_path(path).is_dir() else file_path(path)
    data = read_json(file, dict.fromkeys(_KINDS, FORMAT_VERSION))
    with error_context(file):
        try:
            result = _KINDS[data["format"]].from_dict(data)
            str(result)  # which fails if a rating or a setting is of the wrong kind
            return result
        except FatFishError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as cause:
            raise FormatError(f"the result is damaged: {shown(cause)}") from None
