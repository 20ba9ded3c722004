"""Before a contest resumes, some of its saved deals are played again, to see that the agents are still the same."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from enum import Enum

from fatfish_agents.arena.blocks import Block, Contest, PlayedBlock
from fatfish_agents.runs.fingerprints import refuse_as_changed, warn_unchecked
from fatfish_env import Rules

_ENOUGH_GAMES = 100
"""So many of an agent's games are played again under each of the rules, but at most half of its saved blocks."""
_NO_TIMEOUT = 1e9


class Rerun(Enum):
    """How a saved block came out when it was played again."""

    SAME = "as it was saved"
    CHANGED = "otherwise, and twice alike"
    UNREPEATABLE = "otherwise each time"


def blocks_to_play_again(contest: Contest, saved: Sequence[Block], suspects: Collection[int]) -> list[Block]:
    """Choose saved blocks for each suspect. Those against scripted agents are quickest, and tell who has changed."""
    entrants = contest.entrants
    candidates: dict[tuple[int, Rules], list[Block]] = defaultdict(list)
    for block in sorted(saved, key=lambda block: (len(_unscripted(contest, _agents(contest, [block]))), block.first)):
        matchup = contest.matchups[block.matchup]
        if all(entrants[agent].is_repeatable for agent in matchup.agents):
            for agent in set(matchup.agents).intersection(suspects):
                candidates[agent, matchup.rules].append(block)
    chosen: set[Block] = set()
    for (_, rules), blocks in candidates.items():
        enough = math.ceil(_ENOUGH_GAMES / (blocks[0].deals * rules.players))
        chosen.update(blocks[: max(1, min(enough, len(blocks) // 2))])
    return sorted(chosen)


def play_again(contest: Contest, saved: PlayedBlock) -> Rerun:
    """Play a saved block again: once if it comes out as it did, and otherwise until the reason is known."""
    again = contest.play(saved.block).tally
    if again.has_same_games(saved.tally):
        return Rerun.SAME
    if not contest.play(saved.block).tally.has_same_games(again):
        return Rerun.UNREPEATABLE
    # A timeout splits the batches, which may alter an agent's random draws. The first run may have differed in that.
    other_batches = replace(contest, move_timeout=_NO_TIMEOUT if contest.move_timeout is None else None)
    return Rerun.SAME if other_batches.play(saved.block).tally.has_same_games(saved.tally) else Rerun.CHANGED


def refuse_changed_agents(
    contest: Contest, saved: Sequence[Block], suspects: Collection[int], reruns: dict[Block, Rerun]
) -> None:
    """Raise if the reruns show a changed agent, and warn of the suspects about which they say nothing."""
    same, changed, unrepeatable = (
        _agents(contest, [block for block in reruns if reruns[block] is rerun]) for rerun in Rerun
    )
    unrepeatable = _likeliest(contest, unrepeatable, same)
    for block, rerun in reruns.items():
        # An agent that seldom strays may repeat itself by chance, so one unrepeatable block excuses its others.
        if rerun is Rerun.CHANGED and not (agents := _agents(contest, [block])) & unrepeatable:
            refuse_as_changed(_names(contest, _likeliest(contest, agents, same)))
    never_rerun = _agents(contest, saved).intersection(suspects) - same - changed
    if unchecked := unrepeatable | _unscripted(contest, never_rerun):
        warn_unchecked(_names(contest, unchecked))


def _agents(contest: Contest, blocks: Iterable[Block]) -> set[int]:
    return {agent for block in blocks for agent in contest.matchups[block.matchup].agents}


def _unscripted(contest: Contest, agents: set[int]) -> set[int]:
    return {agent for agent in agents if not contest.entrants[agent].is_scripted}


def _likeliest(contest: Contest, agents: set[int], cleared: set[int]) -> set[int]:
    """Narrow down which of some agents made their games differ."""
    return _unscripted(contest, agents - cleared) or _unscripted(contest, agents) or agents - cleared or agents


def _names(contest: Contest, agents: set[int]) -> list[str]:
    return [contest.entrants[agent].name for agent in sorted(agents)]
