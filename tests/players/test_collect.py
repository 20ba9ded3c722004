"""`collect` and `Rollout`, against plain loops over one game and one seat at a time."""

import pickle
import tracemalloc

import numpy as np
import pytest

from fatfish_env import (
    NO_CARD,
    AgentError,
    ArgumentError,
    Game,
    Games,
    Rollout,
    Rules,
    collect,
    transitions,
    write_records,
)
from helpers import advance, some_actions

COLUMNS = ("game", "seat", "observation", "mask", "action", "reward", "terminal")


class Clumsy:
    """Makes mistakes. Its extras are its observations, from one array that it writes to again, and random values."""

    def __init__(self, mistakes=0.15):
        self.mistakes, self.calls, self.buffer = mistakes, 0, np.zeros((64, 228), np.float32)

    def act(self, view, rng):
        raise AssertionError("decide is asked in place of act")

    def decide(self, view, rng):
        self.calls += 1
        self.buffer[: len(view)] = view.observe(licence_block=False)
        extras = {"seen": self.buffer[: len(view)], "value": rng.normal(size=len(view))}
        return some_actions(view, rng, self.mistakes), extras


class Hasty:
    """Lays as many cards as it can, so it finishes early. `extras` makes its extras of a view."""

    def __init__(self, extras=lambda view: {}):
        self.extras = extras

    def act(self, view, rng):
        return view.action_mask().argmax(1)

    def decide(self, view, rng):
        return self.act(view, rng), self.extras(view)


def plain_episodes(records, reward):
    """For each seat of each game, the lines of its decisions and what it got from each until the next."""
    line = 0
    for record in records:
        game = Game(record.rules, deck=record.deck, licences=record.licences, reward=reward)
        seats, paid = [], []
        for action in record.actions:
            seats.append(game.current_player)
            paid.append(game.step(action))
        for seat in range(record.rules.players):
            steps = [step for step, acting in enumerate(seats) if acting == seat]
            spans = zip([0, *steps[1:]], [*steps[1:], None], strict=True)
            yield [line + step for step in steps], [sum(each[seat] for each in paid[a:b]) for a, b in spans]
        line += len(seats)


@pytest.fixture(scope="module")
def mixed():
    return collect([Clumsy(), "greedy", Hasty()], Rules(3, licences=4), games=9, seed=0)


@pytest.mark.parametrize("reward", ["margin", "score", "win"])
def test_returns_and_advantages_agree_with_a_loop_over_each_seat(engine, rng, reward):
    line_up, rules = [Clumsy(), "greedy", Hasty()], Rules(3, licences=4)
    rollout = collect(line_up, rules, games=5, seed=1, reward=reward, engine=engine)
    assert not rollout.mask[np.arange(len(rollout)), rollout.action].all()
    values, gamma, gae_lambda = rng.normal(size=len(rollout)), 0.9, 0.7
    returns, advantages = rollout.returns(gamma), rollout.advantages(values, gamma, gae_lambda)
    episodes = zip(rollout.episodes(), plain_episodes(rollout.records(), reward), strict=True)
    for padded, (lines, rewards) in episodes:
        assert padded.tolist() == lines + [-1] * (len(padded) - len(lines))
        assert rollout.next[lines].tolist() == [*lines[1:], -1]
        assert rollout.terminal[lines].tolist() == [False] * (len(lines) - 1) + [True]
        total = advantage = next_value = 0
        for line, paid in zip(lines[::-1], rewards[::-1], strict=True):
            total = paid + gamma * total
            advantage = paid + gamma * next_value - values[line] + gamma * gae_lambda * advantage
            next_value = values[line]
            found = rollout.reward[line], returns[line], advantages[line]
            assert found == pytest.approx((paid, total, advantage), abs=1e-5)
    last_lines = rollout.episodes().max(1).reshape(5, 3)
    assert (np.ptp(last_lines, axis=1) > 12).any(), "some seat should finish long before its game"


def test_collect_transitions_and_stored_games_give_the_same_lines(mixed, tmp_path):
    write_records(tmp_path / "games.jsonl", mixed.records())
    stored, (batch,) = Rollout.from_records(tmp_path / "games.jsonl"), transitions(mixed.records())
    for name in COLUMNS:
        np.testing.assert_array_equal(getattr(mixed, name), getattr(batch, name))
    for name in (*COLUMNS, "agent", "next"):
        np.testing.assert_array_equal(getattr(mixed, name), getattr(stored, name))
        np.testing.assert_array_equal(getattr(mixed, name), getattr(pickle.loads(pickle.dumps(mixed)), name))
    assert stored.records() == mixed.records()


def test_stored_games_of_different_rules_keep_their_order(mixed):
    pairs = collect("random", Rules(2), games=2, seed=0).records()
    records = [pairs[0], mixed.records()[0], pairs[1]]
    rollout = Rollout.from_records(records)
    for place, record in enumerate(records):
        alone, part = Rollout.from_records(record, licence_block=True), rollout[rollout.game == place]
        for name in (*COLUMNS[1:], "next"):
            np.testing.assert_array_equal(getattr(part, name), getattr(alone, name))
        assert part.records() == [record]


def test_returns_of_unfinished_games_are_refused(rng):
    finished = collect("random", Rules(2), games=1, seed=0)
    rollout = Rollout.from_records(finished.records() + advance(Games(Rules(2), 3, seed=0), rng, 15).records())
    for compute in (rollout.returns, lambda: rollout.advantages(np.zeros(len(rollout)))):
        with pytest.raises(ArgumentError, match="game 1 is unfinished"):
            compute()
    advised = rollout[np.isin(rollout.game, rollout.game[rollout.terminal])]
    np.testing.assert_array_equal(advised.returns(), finished.returns())


def test_hands_and_full_states_are_those_of_a_plain_replay(mixed):
    records = [*collect("random", Rules(2), games=1, seed=0).records(), *mixed.records()[:2]]
    stored = Rollout.from_records([records[1], records[0], records[2]])
    for rollout in (mixed[mixed.game < 2], stored):
        hands, states = [], []
        for record in rollout.records():
            game = Game(record.rules, deck=record.deck, licences=record.licences, licence_block=True)
            for action in record.actions:
                hands.append([*game.to_games().hands[0].tolist(), [NO_CARD] * 4][:3])
                states.append(game.full_state())
                game.step(action)
        assert rollout.hands.tolist() == hands
        np.testing.assert_array_equal(rollout.full_state, states)


def test_hidden_cards_cost_nothing_until_they_are_read(monkeypatch):
    monkeypatch.setattr(Games, "full_state", None)
    monkeypatch.setattr(Games, "hands", None)
    rollout = collect("random", Rules(2), games=2, seed=0)
    assert len(rollout.observation) == len(rollout.returns()) == len(rollout[:].observation)
    with pytest.raises(TypeError):
        _ = rollout.full_state


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_record_does_not_widen_all_the_others(monkeypatch):
    monkeypatch.setattr("fatfish_env.players.rollout._REPLAYED_AT_ONCE", 32)
    long = collect(Clumsy(mistakes=1), Rules(2), games=1, seed=0).records()
    short = Games(Rules(2), 1, seed=0).records() * 1000
    usual = peak_bytes(lambda: Rollout.from_records(short))
    assert peak_bytes(lambda: Rollout.from_records(long + short)) < usual + 20 * len(short) * len(long[0].actions)


def test_a_minibatch_takes_no_memory_that_grows_with_the_rollout():
    rollout = collect(Hasty(lambda view: {"seat": view.seat}), Rules(6), games=300, seed=0)
    chosen = np.arange(5, len(rollout), len(rollout) // 8)
    np.testing.assert_array_equal(rollout[chosen].extras["seat"], rollout.seat[chosen])
    assert peak_bytes(lambda: rollout[chosen].extras["seat"]) < len(rollout) / 2
    for selection in (slice(-9, None, 2), [-1, 3], chosen.tolist()):
        np.testing.assert_array_equal(rollout[selection].action, rollout.action[selection])
    with pytest.raises(ArgumentError, match="cannot select"):
        rollout[[0, len(rollout)]]


def test_a_mix_of_rewards_is_their_weighted_sum():
    mix, margin, win = (
        collect("random", Rules(3), games=4, seed=0, reward=reward).reward
        for reward in ({"margin": 0.5, "win": 2}, "margin", "win")
    )
    np.testing.assert_allclose(mix, 0.5 * margin + 2 * win, atol=1e-6)


def test_the_line_up_moves_round_the_seats(mixed):
    np.testing.assert_array_equal(mixed.seat, (mixed.agent + mixed.game) % 3)
    assert [record.agents for record in mixed.records()[:2]] == [
        ("Clumsy", "greedy", "Hasty"),
        ("Hasty", "Clumsy", "greedy"),
    ]


def test_one_object_at_several_places_is_asked_once_a_step():
    agent = Clumsy()
    rollout = collect([agent, agent], Rules(2), games=8, seed=0)
    assert agent.calls == np.bincount(rollout.game).max()
    assert set(rollout.agent) == {0, 1}


def test_each_game_may_have_a_line_up_of_its_own():
    line_ups = np.array([[0, 0], [2, 0], [0, 1]])
    rollout = collect([Clumsy(), "greedy", "random", Clumsy()], Rules(2), games=3, seed=0, line_ups=line_ups)
    np.testing.assert_array_equal(rollout.agent, line_ups[rollout.game, rollout.seat])
    np.testing.assert_array_equal(np.isnan(rollout.extras["value"]), rollout.agent != 0)


def test_a_seed_repeats_the_games_and_first_deal_goes_on_to_new_ones():
    def records(**options):
        return collect("random", Rules(2), seed=3, **options).records()

    assert records(games=4) == records(games=4) != records(games=4, rng=np.random.default_rng(9))
    decks = [record.deck for record in Games(Rules(2), 4, seed=3).records()]
    assert [record.deck for record in records(games=2) + records(games=2, first_deal=2)] == decks
    assert records(games=1, stream="other")[0].deck not in decks


def test_extras_lie_on_the_lines_of_their_decisions(mixed, rng):
    is_clumsy = mixed.agent == 0
    np.testing.assert_array_equal(mixed.extras["seen"][is_clumsy], mixed.observation[is_clumsy, :228])
    assert np.isnan(mixed.extras["seen"][~is_clumsy]).all()
    assert dict(mixed[~is_clumsy].extras) == {}
    for chosen in (is_clumsy, rng.integers(len(mixed), size=50), slice(0, 0)):
        np.testing.assert_array_equal(mixed[chosen].extras["seen"], mixed.extras["seen"][chosen])


def test_learners_keep_their_own_extras_and_growing_ones_are_padded():
    def cards_so_far(view):
        return {"input": view.history.seat[:, : (view.history.seat >= 0).sum(1).max()] + 1}

    rollout = collect([Hasty(cards_so_far), Hasty(lambda view: {"input": view.seat})], Rules(2), games=4, seed=0)
    first, second = rollout[rollout.agent == 0], rollout[rollout.agent == 1]
    np.testing.assert_array_equal(second.extras["input"], second.seat)
    lays = rollout.action != 12
    laid_before = [lays[:line][rollout.game[:line] == rollout.game[line]].sum() for line in range(len(rollout))]
    np.testing.assert_array_equal((first.extras["input"] > 0).sum(1), np.array(laid_before)[rollout.agent == 0])
    with pytest.raises(ArgumentError, match="select one agent"):
        rollout.extras["input"]


def test_a_selection_of_whole_episodes_keeps_its_advantages_in_any_order(mixed, rng):
    values = rng.normal(size=len(mixed))
    for chosen in (mixed.agent == 0, mixed.game > 4, rng.permutation(len(mixed)), mixed.game < 0):
        part = mixed[chosen]
        np.testing.assert_allclose(part.advantages(values[chosen]), mixed.advantages(values)[chosen], atol=1e-6)
        np.testing.assert_array_equal(part.observation, mixed.observation[chosen])
        for lines in part.episodes():
            assert part.next[lines[lines >= 0]].tolist() == [*lines[lines >= 0][1:], -1]


def test_a_selection_that_cuts_episodes_refuses_to_follow_them(mixed):
    for part in (mixed[:10], mixed[mixed.action != 12], mixed[:10][:]):
        for follow in (part.returns, part.episodes, lambda part=part: part.advantages(np.zeros(len(part)))):
            with pytest.raises(ArgumentError, match="leaves out later decisions"):
                follow()


def test_an_agent_with_memory_is_spawned_for_each_seat_and_told_of_the_end():
    children = []

    class Counting(Hasty):
        def __init__(self):
            self.counts, self.ended = np.zeros(4, int), []

        def spawn(self):
            children.append(Counting())
            return children[-1]

        def extras(self, view):
            self.counts[view.game_id] += 1
            return {"count": self.counts[view.game_id]}

        def end(self, view):
            self.ended += view.game_id.tolist()

    rollout = collect(Counting(), Rules(3), games=4, seed=0)
    for lines in rollout.episodes():
        assert rollout.extras["count"][lines[lines >= 0]].tolist() == list(range(1, 1 + (lines >= 0).sum()))
    assert [child.ended for child in children] == [[0, 1, 2, 3]] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": ["random"] * 3}, "needs 2 agents, not 3"),
        ({"agents": []}, "needs 2 agents, not 0"),
        ({"games": 0}, "games must be"),
        ({"games": 10**12}, "memory"),
        ({"first_deal": -1}, "first_deal"),
        ({"rng": 0}, "rng must be"),
        ({"reward": "wins"}, "did you mean 'win'"),
        ({"reward": {"win": float("nan")}}, "finite"),
        ({"line_ups": [[0, 0]]}, r"shape \(2, 2\)"),
        ({"line_ups": [[0, 0], [0]]}, r"shape \(2, 2\)"),
        ({"line_ups": [[0, 0], [0, -1]]}, "holds -1"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ArgumentError, match=message):
        collect(**{"agents": "random", "rules": Rules(2), "games": 2} | options)


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        (lambda view: {"value": np.zeros(len(view) + 1)}, "'value' of Hasty must have the 2 games"),
        (lambda view: {"value": 1.0}, "'value' of Hasty must have the 2 games"),
        (lambda view: {"value": [None, None]}, "must hold numbers"),
        (lambda view: {"value": [[1], []]}, "is no array"),
        (lambda view: {f"laid {view.laid[0]}": view.seat}, "at first, and then"),
        (lambda view: view.seat, "a dict of extras"),
    ],
)
def test_bad_extras_are_refused(extras, message):
    with pytest.raises(AgentError, match=message):
        collect(Hasty(extras), Rules(2), games=2, seed=0)


def test_bad_values_and_selections_are_refused(mixed):
    with pytest.raises(ArgumentError, match="one for each decision"):
        mixed.advantages(np.zeros((len(mixed), 1)))
    with pytest.raises(ArgumentError, match="gamma"):
        mixed.returns(gamma=99)
    with pytest.raises(ArgumentError, match="cannot select"):
        mixed[np.ones(3, bool)]


def test_a_small_game_is_collected_by_its_name():
    rollout = collect("random", "tiny", games=20, seed=0, reward="score")
    scores = [score for record in rollout.records() for score in record.scores]
    assert 10 * rollout.returns()[rollout.episodes()[:, 0]] == pytest.approx(scores, abs=1e-4)
