"""A view holds all that a seat knows and nothing else, and what it foretells comes true."""

import pickle
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2_contingency, chisquare

from fatfish_env import NO_CARD, FatFishError, Game, Games, Rules, View, observation_layout
from fatfish_env.cards import card_text, parse_cards
from fatfish_env.layout import DIVISORS, PARTS, TOKEN_COLUMNS
from fatfish_env.public import is_plus
from fatfish_env.utils.chance import choose, draw_keys
from helpers import action_for, advance, arranged, midgame, play_turn, some_actions

PROPERTIES = [name for name in dir(View) if isinstance(getattr(View, name), property)]


def arrays_of(view):
    """Every array that a view hands out, by name."""
    found = {name: getattr(view, name) for name in PROPERTIES if name != "history"}
    found |= {"observation": view.observe(licence_block=True), "mask": view.action_mask()}
    found |= {f"history.{name}": array for name, array in view.history._asdict().items()}
    found |= {f"catches.{name}": array for name, array in view.catches()._asdict().items()}
    found["tokens"], found["lengths"] = view.history_tokens()
    return found | {f"turns.{name}": array for name, array in vars(view.turns()).items()}


def assert_look_alike(first, second):
    assert first._states.tobytes() == second._states.tobytes()
    np.testing.assert_equal(arrays_of(first), arrays_of(second))


def parts_of(observations):
    numbers = observations * DIVISORS[: observations.shape[1]]
    layout = observation_layout(licence_block=observations.shape[1] == len(DIVISORS))
    return {name: numbers[:, place].reshape(-1, *PARTS[name].shape) for name, place in layout.items()}


@pytest.fixture
def games(engine, rules, rng):
    return advance(Games(rules, 40, seed=0, engine=engine), rng, midgame(rules), 0.05)


def test_hidden_cards_change_nothing(games, rng):
    """The test itself redeals the cards that the seat cannot see, so that it does not lean on `sample`."""
    rules, players, twins = games.rules, games.rules.players, games.copy()
    seats = np.where(rng.random(40) < 0.5, np.maximum(games.current_player, 0), rng.integers(players, size=40))
    for state, seat in zip(twins._states, seats, strict=True):
        for other in set(range(players)) - {seat}:
            is_held = state["hands"][other] != NO_CARD
            state["hands"][other][is_held] = rng.integers(30, size=is_held.sum())
        hidden = np.r_[: rules.cards_each * players, rules.deal_size - state["reserve"] : rules.deal_size]
        state["deck"][hidden] = rng.integers(30, size=len(hidden))
        state["steps"] += 1
        if state["seat"] not in (seat, -1):
            state["legal"] = rng.integers(1, 4096)
    assert (twins.hands != games.hands).any()
    assert_look_alike(games.view(seats), twins.view(seats))
    assert pickle.dumps(games.view(seats)) == pickle.dumps(twins.view(seats))
    assert games.observe(seats).tobytes() == twins.observe(seats).tobytes() == games.view(seats).observe().tobytes()


def test_the_same_turn_from_different_hands_looks_the_same(engine):
    """One hand lays from its last slot and ends by itself; the other lays from its first and ends with action 12."""
    games = [arranged("R1 Y1 B1", hand, "G1 G4 P5 P6", engine=engine) for hand in ("R2 R3 Y2 B5", "B5 B6 P1 P2")]
    for game in games:
        play_turn(game, "B5", 2)
    assert [game.to_games().steps[0] for game in games] == [1, 2]
    assert_look_alike(*(game.view(1) for game in games))
    assert games[0].observe(1).tolist() == games[1].observe(1).tolist()


def test_cards_taken_back_leave_no_trace(engine):
    games = [arranged("R1 Y1 B1", "R2 G2 B2 B6", engine=engine) for _ in range(2)]
    games[0].step(action_for(games[0], "B6", 2))
    for game in games:
        game.step(1)
    assert_look_alike(*(game.view(1) for game in games))


def test_nothing_done_to_what_is_handed_out_reaches_the_game_or_the_view(games, rng):
    view, before = games.view(), games._states.tobytes()
    public = [getattr(games, name) for name in ("hands", "decks", "steps", "episode", "scores", "rows", "done")]
    for array in (*arrays_of(view).values(), *public, games.action_mask(), games.observe()):
        array[...] = 1
    view.sample(rng).play_out(rng)
    assert games._states.tobytes() == before
    assert_look_alike(view, games.view())


def test_a_view_is_a_snapshot_and_can_be_selected_from(engine, rng):
    games = Games(Rules(3), 6, seed=0, engine=engine)
    games.reset([4])
    view, twin = games.view([0, 1, 2, 0, 1, 2]), games.copy()
    games.play_out(rng)
    part = view[[4, 2]]
    assert (part.game_id.tolist(), part.episode.tolist(), part.seat.tolist()) == ([4, 2], [1, 0], [1, 2])
    assert_look_alike(part, twin.view([0, 1, 2, 0, 1, 2], where=[4, 2]))


def test_the_observation_says_what_the_view_says(games, rng):
    players, every = games.rules.players, np.arange(40)[:, None]
    view = games.view(rng.integers(players, size=40))
    part, around = parts_of(view.observe(licence_block=True)), (view.seat[:, None] + np.arange(players)) % players

    def codes(cards):
        return np.where(cards.any(-1), 6 * cards[..., :5].argmax(-1) + cards[..., 5] - 1, NO_CARD)

    rows = [[[*row[row != NO_CARD][::-1], *row[row == NO_CARD]] for row in table] for table in view.rows]
    np.testing.assert_array_equal(codes(part["rows"]), rows)
    np.testing.assert_array_equal(codes(part["hand"]), games.hands[every[:, 0], view.seat])
    np.testing.assert_array_equal(part["row_length"], (view.rows != NO_CARD).sum(2))
    np.testing.assert_array_equal(part["turn_row"], view.turn_row[:, None] == np.arange(3))
    for name in ("unseen", "laid", "mistakes", "reserve"):
        np.testing.assert_array_equal(part[name].ravel(), getattr(view, name).ravel())
    by_seat = {
        "seats": around >= 0,
        "on_turn": around == view.current_player[:, None],
        "fiasco": around == view.fiasco[:, None],
        "scores": view.scores[every, around],
        "cards_left": view.cards_left[every, around],
    }
    for name, expected in by_seat.items():
        np.testing.assert_array_equal(part[name], np.pad(expected, ((0, 0), (0, 6 - players))), name)
    holders = np.take_along_axis(view.licence_holders, around[:, None], axis=2)
    np.testing.assert_array_equal(part["licence_holders"][:, : holders.shape[1], :players], holders)
    assert not part["what_if"][view.seat != view.current_player].any()


def worth_of(cards, rules):
    values = sorted(card % 6 + 1 for card in cards)
    tops = {card // 6: card % 6 + 1 for card in sorted(cards)}
    return 2 * sum(values[-2:] if len(cards) == rules.catch_size and len(tops) == 1 else tops.values()) - sum(values)


def licence_points(games, seats):
    """What each seat holds of the licences that catches win."""
    points = np.array([licence.points * (licence.kind != "final") for licence in games.rules.licence_pool])
    return (points[games.licences] * games.licence_holders[np.arange(len(games)), :, seats]).sum(1)


def test_what_if_is_what_stepping_brings(games):
    games = games[~games.done]
    what_if, seats, masks = parts_of(games.observe())["what_if"], games.current_player, games.action_mask()
    assert what_if[..., 2].any()
    for action in range(12):
        after, row = games.copy(), action % 3
        after.step(np.full(len(games), action))
        assert not what_if[~masks[:, action], action].any()
        gains = licence_points(after, seats) - licence_points(games, seats)
        tallies, rows, new_rows = after.tallies - games.tallies, games.rows[:, row], after.rows[:, row]
        for index in np.flatnonzero(masks[:, action]):
            catches, _, _, plus, minus = tallies[index, seats[index]]
            old, new = (
                worth_of(cards[cards != NO_CARD].tolist(), games.rules) for cards in (rows[index], new_rows[index])
            )
            change = (plus - minus if catches else new) - old
            assert what_if[index, action].tolist() == [1, change, catches, plus - minus, gains[index]]


def turns_by_stepping(games):
    """Return (game, actions, resulting row, licence gain) for every way to finish the turn."""
    origins = np.flatnonzero(~games.done)
    level, paths, found = games[origins], [((), None)] * len(origins), []
    while len(level):
        parents, actions = level.action_mask().nonzero()
        before, level, origins = level[parents], level[parents], origins[parents]
        level.step(actions)
        seats, goes_on, longer = before.current_player, level.laid > 0, []
        rows, hands, turn_rows = before.rows, before.hands, before.turn_row
        gains = licence_points(level, seats) - licence_points(before, seats)
        for index, action in enumerate(actions.tolist()):
            cards = rows[index, turn_rows[index] if action == 12 else action % 3].tolist()
            cards += [] if action == 12 else [hands[index, seats[index], action // 3]]
            path = (*paths[parents[index]][0], action), tuple(card for card in cards if card != NO_CARD)
            if goes_on[index]:
                longer.append(path)
            else:
                found.append((origins[index], *path, gains[index]))
        level, origins, paths = level[goes_on], origins[goes_on], longer
    return found


def test_turns_are_those_that_stepping_finds(games):
    turns, listed = games.view().turns(), []
    for index in range(len(turns)):
        actions = tuple(action for action in turns.actions[index].tolist() if action >= 0)
        cards = tuple(card for card in turns.cards[index].tolist() if card != NO_CARD)
        listed.append((turns.game[index], actions, cards, turns.licence_gain[index]))
        assert (turns.worth[index], turns.length[index]) == (worth_of(cards, games.rules), len(cards))
        assert turns.catches[index] == (len(cards) == games.rules.catch_size)
        assert [action % 3 for action in actions if action < 12] == [turns.row[index]] * turns.count[index]
    assert Counter(listed) == Counter(turns_by_stepping(games))
    best = turns.best(turns.worth)
    assert turns.worth[best].tolist() == [turns.worth[turns.game == game].max() for game in np.flatnonzero(~games.done)]
    assert len(games.view((games.current_player + 1) % games.rules.players).turns()) == 0


def test_the_most_turns_that_hands_can_have(engine):
    game = arranged("R1 R2 R3", "G1 G2 G3 G4", engine=engine)
    assert len(game.to_games()[[0] * 300].view().turns()) == 300 * 3 * (4 + 12 + 24 + 24)


def test_history_is_what_was_laid_and_not_taken_back(engine, rng):
    game, told, turn = Game(Rules(3), seed=5, engine=engine), [], 0
    while not game.done:
        seat, action = game.current_player, int(some_actions(game.to_games(), rng, 0.15)[0])
        if action not in game.legal_actions():
            if game.view().mistakes[0] == 2:
                continue
            told = [entry for entry in told if entry[3] < turn]
            game.step(action)
            continue
        if action < 12:
            told.append((seat, game.slots(seat)[action // 3].code, action % 3, turn, len(game.rows[action % 3]) == 4))
        game.step(action)
        view = game.view()
        turn += view.laid[0] == 0
        entries = list(zip(*(array[0].tolist() for array in view.history), strict=True))
        assert entries == told + [(-1, NO_CARD, -1, -1, False)] * (36 - len(told))
    assert game.view().fiasco[0] != -1


def test_samples_agree_with_the_view_and_can_be_played_out(games, rng):
    rules = games.rules
    for seats in (np.maximum(games.current_player, 0), rng.integers(rules.players, size=40)):
        view = games.view(seats)
        sample = view.sample(rng)
        assert_look_alike(view, sample.view(seats))
        assert sample.action_mask()[~sample.done, :12].any(1).all()
        assert ((sample.decks[..., None] == np.arange(30)).sum(1) <= rules.card_copies).all()
        sample.play_out(rng)
        laid = np.sort(np.hstack([sample.history.card, sample.starters]))
        assert (laid == np.sort(sample.decks)).all()


def test_samples_are_uniform_and_blind_to_the_true_cards(engine):
    games = [arranged("R1 Y1 B1", "B5 B6 P1 P2", hand, engine=engine) for hand in ("G1 G1 G1 G2", "R6 R6 R6 Y6")]
    for game in games:
        game.step(2)
    first, second = (game.view()[[0] * 4000].sample(np.random.default_rng(0)) for game in games)
    assert first._states.tobytes() == second._states.tobytes()
    unseen = games[0].view().unseen[0]
    for place in (4, 11, 12, 15, 23, 27, 29):  # in its own pile, in the other's hand and pile, in the reserve
        counts = np.bincount(first.decks[:, place], minlength=30)
        assert chisquare(counts, unseen * 4000 / unseen.sum()).pvalue > 1e-3
    assert card_text(np.unique(first.decks[:, :4])) == "B5 B6 P1 P2"


def test_the_past_of_a_sample_is_as_likely_as_the_true_one(engine, rng):
    """Both seats lay a blind choice of their cards, so a sample's deck must be distributed as a true one."""
    rules = Rules(2, copies=(1, 1, 1, 1, 1, 1), rows=1)
    games = Games(rules, 3000, seed=0, engine=engine)
    for _ in range(11):
        games.step(choose(games.action_mask(), draw_keys(rng, len(games))))
    true_decks, sampled_decks = games.decks, games.view(0).sample(rng).decks
    for seat in (0, 1):
        is_own = games.history.seat == seat
        for nth in (0, 2):
            card = games.history.card[np.arange(len(games)), (is_own.cumsum(1) > nth).argmax(1), None]
            places = [np.bincount((decks == card).argmax(1), minlength=30) for decks in (true_decks, sampled_decks)]
            places = np.array(places)[:, np.sum(places, 0) > 0]
            assert places.shape[1] >= 4
            assert chi2_contingency(places).pvalue > 1e-3


def test_a_sample_holds_the_given_hands(games, rng):
    view = games.view(rng.integers(games.rules.players, size=len(games)))
    np.testing.assert_array_equal(view.hand_sizes, (games.hands != NO_CARD).sum(2))
    sample = view.sample(rng, hands=games.hands)
    assert_look_alike(view, sample.view(view.seat))
    np.testing.assert_array_equal(np.sort(sample.hands), np.sort(games.hands))

    some = np.where(np.arange(4) == 1, games.hands, NO_CARD)
    sample = view.sample(rng, hands=some)
    assert ((sample.hands == some[..., 1, None]).any(2) | (some[..., 1] == NO_CARD)).all()
    assert ((sample.decks[..., None] == np.arange(30)).sum(1) <= games.rules.card_copies).all()
    assert (sample.hands != games.hands).any()


def test_hands_that_no_game_has_are_refused(rng):
    game = arranged("R1 Y1 B1", "R5 R6 P1 P2", "G1 G1 G1 G2")
    game.step(0)
    for cards, reason in [
        ("R6 R6 P1 P2", "seat 0 of game 0 more than its 3 cards"),
        ("G1 R6", "more copies of G1"),
        ("Y2 Y3 B4", "no card that can follow"),
    ]:
        hands = np.full((1, 2, 4), NO_CARD)
        codes = [card.code for card in parse_cards(cards)]
        hands[0, 0, : len(codes)] = codes
        with pytest.raises(FatFishError, match=reason):
            game.view(1).sample(rng, hands=hands)
    for wrong in (hands[0], hands + 0.0, hands + 1):
        with pytest.raises(FatFishError, match=r"hands (must|holds)"):
            game.view(1).sample(rng, hands=wrong)


def test_tokens_and_catches_are_what_an_onlooker_notes_down(engine, rules, rng):
    game, observer = Game(rules, seed=7, engine=engine), rules.players - 1

    def token(card, seat, row, place, laid):
        return [card.code, card.code // 6, card.value, seat, row, place, laid, int(place == rules.catch_size - 1)]

    noted, caught = [token(cards[0], 6, row, 0, 0) for row, cards in enumerate(game.rows) if cards], []
    while not game.done:
        seat, action, laid = game.current_player, rng.choice(game.legal_actions()), game.view().laid[0]
        card, lying = game.slots(seat)[action // 3 % 4], game.rows[row := action % 3]
        game.step(action)
        if action < 12:
            noted.append(token(card, (seat - observer) % rules.players, row, len(lying), laid + 1))
            if noted[-1][-1]:
                codes = [each.code for each in (*lying, card)]
                caught.append((seat, row, codes, worth_of(codes, rules)))
                noted += [token(starter, 6, row, 0, 0) for starter in game.rows[row]]
        view = game.view(observer)
        assert [array.tolist() for array in view.history_tokens()] == [[noted], [len(noted)]]
        padding = [[30, 5, 0, 6, 0, 0, 0, 0]] * (6 - len(noted))
        assert [array.tolist() for array in view.history_tokens(6)] == [[noted[-6:] + padding], [min(len(noted), 6)]]
        to_come = [(-1, -1, [NO_CARD] * rules.catch_size, 0)] * (rules.catches - len(caught))
        assert list(zip(*(array[0].tolist() for array in view.catches()), strict=True)) == caught + to_come
    assert len(noted) == rules.deal_size
    assert (np.array(noted) < list(TOKEN_COLUMNS.values())).all()


def test_the_past_of_a_game_is_the_same_in_a_batch_and_alone(games):
    view = games.view()
    together = [*view.history_tokens(games.rules.deal_size), *view.catches()]
    for index, one in enumerate(view[:10]):
        alone = [*one.history_tokens(games.rules.deal_size), *one.catches()]
        np.testing.assert_equal([array[index] for array in together], [array[0] for array in alone])


def test_best_actions_has_one_for_every_game_finished_or_not(engine, rng):
    games, mixed = Games(Rules(2, illegal="raise"), 20, seed=0, engine=engine), 0
    while not games.done.all():
        view = games.view()
        turns = view.turns()
        actions = view.best_actions(turns, turns.worth)
        assert actions[~view.done].tolist() == turns.actions[turns.best(turns.worth), 0].tolist()
        assert (actions[view.done] == 12).all()
        mixed += view.done.any()
        games.step(actions)
    assert mixed


def test_which_cards_of_a_catch_are_plus():
    catches = [[card.code for card in parse_cards(text)] for text in ("R3 R5 G2 R1 G6", "B6 B1 B5 B2 B4")]
    assert is_plus(catches).tolist() == [[0, 1, 0, 0, 1], [1, 0, 1, 0, 0]]
    assert is_plus(catches[1][1:]).tolist() == [0, 1, 0, 1]
