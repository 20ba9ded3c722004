"""Play very many steps under ever-changing rules, with arbitrary actions, and check what must always hold.

A share of the rounds is played on both engines, which must agree to the bit. Further rounds, small games among them,
hold the JAX game to the NumPy engine in the same way. Any fault ends the run with its round.
"""

import argparse
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil

from fatfish_agents.runs.progress import progress_bar
from fatfish_env import NO_CARD, Games, Licence, Rules, RulesError, jax_env, make_agent
from fatfish_env.engine.state import REWARDS
from fatfish_env.layout import HIGH, LOW
from fatfish_env.licences import BUILT_IN
from fatfish_env.rules import FIASCO_POINTS, PRINTED_SIZES
from fatfish_env.utils.arrays import Array

STEPS_A_ROUND = 300
FULL_CHECK_EVERY = 50
MEMORY_SLACK = 32 << 20
POOL = (
    *BUILT_IN,
    Licence("top_catch", kind="roaming", measure="worth", record="highest", points=100),
    Licence("low_total", kind="roaming", measure="total", record="lowest", points=100),
    Licence("red_ones", kind="instant", measure="count", colour="red", value=1, at_least=1, points=1),
    Licence("most_plus", kind="final", measure="plus_points", goes_to="most", points=100),
)
BOXES = ((3, 3, 4, 4, 3, 3), (3, 3, 4, 4, 3, 3), (3,) * 6, (20, 0, 0, 0, 0, 20), (20,) * 6)
ARBITRARY_SHARES = (0.0, 0.02, 0.3, 1.0)


@dataclass
class Totals:
    steps: int = 0
    compared: int = 0
    games: int = 0
    mistakes: int = 0


class Fault(Exception):
    """Something that must always hold does not."""


def require(holds: object, what: str) -> None:
    if not np.all(holds):
        raise Fault(what)


def counted(*parts: Array) -> Array:
    """Return (games, 30): how often each card occurs in some arrays of codes."""
    codes = np.hstack([part.reshape(len(part), -1) for part in parts])
    cells = codes + (NO_CARD + 1) * np.arange(len(codes))[:, None]
    return np.bincount(cells.ravel(), minlength=(NO_CARD + 1) * len(codes)).reshape(len(codes), -1)[:, :NO_CARD]


def check_running(games: Games) -> None:
    players, decks, hands = games.rules.players, games.decks, games.hands
    piles = games.cards_left - (hands != NO_CARD).sum(2)
    is_in_pile = (np.arange(12) >= 12 - piles[..., None]).reshape(len(games), -1)
    is_face_down = np.hstack([is_in_pile, np.arange(3 * players) >= 3 * players - games.reserve[:, None]])
    found = counted(hands, np.where(is_face_down, decks, NO_CARD), games.history.card, games.starters)
    require(found == counted(decks), "a card was made or lost")
    require(found <= np.tile(games.rules.copies, 5), "a deal has more copies than the box")
    observations = games.observe(licence_block=True)
    require((observations >= LOW) & (observations <= HIGH), "an observation is out of bounds")


def check_finished(games: Games, rewards: Array) -> None:
    players, scores, tallies = games.rules.players, games.scores, games.tallies
    catches, plus_cards, minus_cards, plus, minus = tallies.sum(1).T
    require(catches == 3 * players, "a game ended without three catches for each player")
    require(
        (plus_cards + minus_cards == 15 * players) & (plus + minus == (games.decks % 6 + 1).sum(1)), "a card is gone"
    )
    points = np.array([licence.points for licence in games.rules.licence_pool])[games.licences]
    extras = (points[..., None] * games.licence_holders).sum(1)
    extras -= FIASCO_POINTS * (games.fiasco[:, None] == np.arange(players))
    require(scores == tallies[..., 3] - tallies[..., 4] + extras, "a score is not the sum of its parts")
    margins = (players * scores - scores.sum(1, keepdims=True)) / (players - 1)
    due = {"margin": margins / 10, "score": scores / 10, "win": games.win_shares - 1 / players}[games.reward]
    require(abs(rewards - due) < 1e-3, "rewards do not sum to the result")


def check_twins(games: Games, twin: Games) -> None:
    require(games._states.tobytes() == twin._states.tobytes(), "the engines' states differ")
    require(games.action_mask() == twin.action_mask(), "the engines' masks differ")
    require(games.observe().view(np.int32) == twin.observe().view(np.int32), "the engines' observations differ")


def play_round(rules: Rules, count: int, seed: int, is_compared: bool, totals: Totals) -> None:
    rng, agent = np.random.default_rng(seed), make_agent("random")
    arbitrary, reward = rng.choice(ARBITRARY_SHARES), str(rng.choice(REWARDS))
    games = Games(rules, count, seed=seed, reward=reward, engine="numba")
    twin = Games(rules, count, seed=seed, reward=reward, engine="numpy") if is_compared else None
    paid, every = np.zeros((count, rules.players)), np.arange(count)
    for step in range(STEPS_A_ROUND):
        mask = games.action_mask()
        require(games._states["legal"] & 0xFFF, "a live game has no card to lay")
        actions = np.where(rng.random(count) < arbitrary, rng.integers(13, size=count), agent.act(games.view(), rng))
        totals.mistakes += count - np.count_nonzero(mask[every, actions])
        paid += (rewards := games.step(actions))
        if twin is not None:
            require(twin.step(actions).tobytes() == rewards.tobytes(), "the engines' rewards differ")
            check_twins(games, twin)
            twin.reset(twin.done)
        if (step + seed) % FULL_CHECK_EVERY == 0:
            check_running(games)
        if (done := games.done).any():
            check_finished(games[done], paid[done])
            totals.games, paid[done] = totals.games + np.count_nonzero(done), 0
            games.reset(done)
    totals.steps += count * STEPS_A_ROUND
    totals.compared += count * STEPS_A_ROUND * is_compared


def play_jax_round(games: Games, rng: np.random.Generator) -> int:
    """Play new games to their end in JAX too, and return the steps."""
    import jax

    players = games.rules.players
    env = jax_env(games.rules, reward=games.reward, licence_block=games.licence_block)
    step = jax.jit(jax.vmap(env.step))
    observe = jax.jit(jax.vmap(env.observe))
    state = jax.jit(jax.vmap(env.from_deck))(games.decks, games.licences)
    arbitrary = rng.choice(ARBITRARY_SHARES, len(games))
    rewards = np.zeros((len(games), players), np.float32)
    was_over = False
    while True:
        seats = rng.integers(players, size=len(games))
        pairs = {
            "observations": (state.observation, games.observe()),
            "observations of any seat": (observe(state, seats), games.observe(seats)),
            "masks": (state.legal_action_mask, games.action_mask() | games.done[:, None]),
            "seats on turn": (state.current_player, np.maximum(games.current_player, 0)),
            "scores": (state.scores, games.scores),
            "ends": (state.terminated, games.done),
            "counts of steps": (state._step_count, games.steps),
        }
        for name, (ours, due) in pairs.items():
            require(np.array_equal(ours, due), f"the JAX game's {name} differ")
        rounding = 0 if jax.default_backend() == "cpu" else 1e-6  # Accelerators may divide inexactly.
        require(np.allclose(state.rewards, rewards, rounding, 0), "the JAX game's rewards differ")
        if was_over:  # so the last games have been stepped after their end too
            return int(games.steps.sum())
        was_over = games.done.all()
        legal = (rng.random((len(games), 13)) + games.action_mask()).argmax(1)
        actions = np.where(rng.random(len(games)) < arbitrary, rng.integers(13, size=len(games)), legal)
        rewards = games.step(actions)
        state = step(state, actions)


def small_rules(players: int, licences: int, rng: np.random.Generator) -> Rules:
    """Return rules with sizes that are drawn until they fit."""
    while True:
        sizes = {name: int(rng.integers(1, printed + 1)) for name, printed in PRINTED_SIZES.items()}
        with suppress(RulesError):
            return Rules(players, licences=licences, licence_pool=POOL, **sizes)


def stress_jax(rounds: int, count: int, seed: int) -> int:
    """Return the steps of some JAX rounds. Each compiles anew, and every second one is a small game."""
    steps = 0
    rng = np.random.default_rng(seed)
    with progress_bar("stress in JAX") as update:
        for number in range(rounds):
            players = 2 + number % 5
            licences = number % 7
            rules = Rules(players, licences=licences, licence_pool=POOL, copies=BOXES[rng.integers(len(BOXES))])
            if number % 2:
                rules = small_rules(players, licences, rng)
            games = Games(rules, count, seed=seed + number, reward=REWARDS[number % len(REWARDS)], engine="numpy")
            try:
                steps += play_jax_round(games, rng)
            except Fault as fault:
                raise SystemExit(f"FAULT: {fault}, in JAX round {number} of --seed {seed}") from None
            update((number + 1) / rounds, f"{steps:,} steps")
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000_000)
    parser.add_argument("--compared", type=int, default=10_000_000, help="how many of them both engines play")
    parser.add_argument("--jax-rounds", type=int, default=10, help="further rounds, which the JAX game plays too")
    parser.add_argument("--batch", type=int, default=2048)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if min(options.steps, options.batch) < 1 or options.seed < 0 or not 0 <= options.compared <= options.steps:
        parser.error("--steps and --batch must be positive, --seed not negative, and --compared from 0 to --steps")

    rng, totals, memory, start = np.random.default_rng(options.seed), Totals(), [], time.process_time()
    rounds = [0, 0]  # not compared and compared; each kind goes through all table sizes and numbers of licences
    with progress_bar("stress") as update:
        while totals.steps < options.steps or totals.compared < options.compared:
            is_compared = totals.compared * options.steps < options.compared * min(totals.steps + 1, options.steps)
            number, seed = rounds[is_compared], int(rng.integers(2**62))
            rules = Rules(
                2 + number % 5, licences=number % 7, licence_pool=POOL, copies=BOXES[rng.integers(len(BOXES))]
            )
            try:
                play_round(rules, options.batch, seed, is_compared, totals)
            except Fault as fault:
                raise SystemExit(f"FAULT: {fault}, in round {sum(rounds)} of --seed {options.seed}") from None
            rounds[is_compared] += 1
            memory.append(psutil.Process().memory_info().rss)
            update(totals.steps / options.steps, f"{totals.steps:,} steps, {memory[-1] >> 20} MiB")

    jax_steps = stress_jax(options.jax_rounds, options.batch, options.seed) if options.jax_rounds > 0 else 0

    early, late = max(memory[: len(memory) // 2 + 1]), max(memory[len(memory) // 2 :])
    print("| What | Figure |\n|---|--:|")
    print(f"| Steps | {totals.steps:,} |\n| Of them, compared between the engines | {totals.compared:,} |")
    print(f"| Mistakes in all steps | {totals.mistakes:,} |\n| Games finished | {totals.games:,} |")
    print(f"| Further steps, compared between JAX and NumPy | {jax_steps:,} |\n| Faults | 0 |")
    print(f"| Most memory held, first and second half | {early >> 20} and {late >> 20} MiB |")
    print(f"| Processor time | {time.process_time() - start:.0f} s |")
    if late > early + MEMORY_SLACK:
        raise SystemExit("FAULT: memory grew")


if __name__ == "__main__":
    main()
