import json
from collections import Counter

import numpy as np
import pytest

from fatfish_agents import advise, describe, posterior
from fatfish_agents.analysis.situation import complete
from fatfish_agents.cli import main
from fatfish_agents.inputs.hand_reader import read_clues
from fatfish_env import NO_CARD, FatFishError, Game, Games, Rules, make_agent, write_records
from fatfish_env.cards import card_text
from fatfish_env.formats.staging import stage
from fatfish_env.rules import resolve_rules
from fatfish_env.turns import Turn
from helpers import CUSTOM, MANY_RULES, SMALL_RULES, advance, arranged
from search_helpers import Lowest

TABLE = {"hand": "R3 B6 G2 G5", "rows": "R1 Y4 / B2 / G6 G1 P3"}
QUICK = {"agent": "greedy", "playouts": 8}


def test_the_plainly_best_turn_comes_first():
    advice = advise(hand="R6 Y1 Y2 Y2", rows="Y6 G6 B6 P6 / Y3 / G1", players=2, agent="heuristic", playouts=60)
    best, second = advice.turns.iloc[0], advice.turns.iloc[1]
    assert (best["cards"], best["row"], best["catch"]) == ("R6", 0, 30)
    assert best["margin_low"] < best["margin"] < best["margin_high"]
    assert best["win_chance_low"] > second["win_chance_high"]
    assert second["behind_low"] > 20
    assert advice.turns["margin"][1:].is_monotonic_decreasing


def test_the_last_turn_is_rated_exactly():
    advice = advise(hand="G5", rows="- / R3 R5 G2 R5 / closed", scores="10 9 16", players=3, **QUICK)
    (turn,) = advice.turns.to_dict("records")
    assert (turn["catch"], turn["margin_low"], turn["margin_high"], turn["win_chance"]) == (0, -2.5, -2.5, 0)


def test_a_held_licence_changes_hands():
    table = {"hand": "G6", "rows": "- / R6 Y6 B6 P6 / -", "players": 2, "licences": "heavy_net", "scores": "0 10"}
    assert advise(**table, **QUICK).turns["margin"][0] == 40 - 10
    assert advise(**table, holders="Heavy_Net = 1", **QUICK).turns["margin"][0] == 40 - 0


def test_turns_with_the_same_outcome_are_listed_once():
    turns = advise(arranged("R1 Y4 B2", "R3 R3 R3 R5"), **QUICK).turns
    listed = sorted(" ".join(sorted(cards.split())) for cards in turns["cards"])
    assert listed == ["R3", "R3 R3", "R3 R3 R3", "R3 R3 R3 R5", "R3 R3 R5", "R3 R5", "R5"]


def test_every_legal_turn_can_be_found():
    game = arranged("B3 G6 B3", "B4 P1 P3 R4")
    advice, legal = advise(game, **QUICK), game.view().turns()
    listed = {f"{cards} on row {turn.row}" for turn in advice.turns.itertuples() for cards in (turn.cards, *turn.same)}
    assert listed == {str(Turn.from_turns(legal, index)) for index in range(len(legal))}
    assert len(listed) > len(advice.turns)
    assert "P3 P1" in advice.to_text()


def test_control_characters_in_a_name_do_not_reach_the_terminal():
    agent = Lowest()
    agent.name = "low\x1b[2J"
    text = advise(**TABLE, agent=agent, playouts=2).to_text()
    assert "low" in text
    assert "\x1b" not in text


def test_a_mistake_that_the_rules_forbid_names_the_agent():
    def stubborn(observation, mask):
        return 12

    with pytest.raises(FatFishError, match="agent stubborn failed: in a playout"):
        advise(**TABLE, rules=Rules(illegal="raise"), agent=stubborn, playouts=2)


def test_what_the_agent_prints_stays_out_of_the_json(tmp_path, capsys):
    (tmp_path / "mine.py").write_text("def play(observation, mask): return print('hm') or mask.argmax()", "ascii")
    table = ["--hand=R3 G1", "--rows=R1 Y2 / G2", "--rules=tiny", "--playouts=2"]
    assert main(["advise", *table, f"--agent={tmp_path / 'mine.py'}:play", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["hand"] == "R3 G1"
    assert "hm" in printed.err


def test_all_turns_meet_the_same_hidden_cards():
    turns = advise(hand="P1 P2 P3 P4", rows="B3 / G6 / B3", players=2, agent="heuristic", playouts=100).turns[1:]
    assert (turns["behind_high"] - turns["behind"]).min() < (turns["margin_high"] - turns["margin"]).min()


def test_advice_does_not_depend_on_hidden_cards_or_on_the_form_of_the_position(rng):
    game = Game.from_games(advance(Games(Rules(3, licences=2), 1, seed=3), rng, 25))
    other = Game.from_games(game.view().sample(rng))
    assert other.deck != game.deck
    forms = (game, other, game.view(), game.to_text(), game.record())
    assert len({str(advise(form, **QUICK)) for form in forms}) == 1


@pytest.mark.parametrize("rules", [*MANY_RULES, *SMALL_RULES], ids=repr)
def test_every_real_table_can_be_described_and_played_on(rules, rng):
    games = advance(Games(rules, 14, seed=0), rng, 17 * rules.players * rules.cards_each // 12)
    for view in games.view(where=~games.done & (games.laid == 0)):
        order = np.roll(np.arange(rules.players), -view.seat[0])
        left, scores = view.cards_left[0, order].tolist(), view.scores[0, order].tolist()
        shown = np.concatenate([view.hand[0], view.rows[0].ravel()])
        caught = rules.card_copies - view.unseen[0] - np.bincount(shown, minlength=NO_CARD + 1)[:NO_CARD]
        licences = [rules.licence_pool[place] for place in view.licences[0]]
        holders = {licences[place].name: seat for place, seat in np.argwhere(view.licence_holders[0][:, order])}
        known = {"left": left, "scores": scores, "holders": holders, "seen": np.arange(NO_CARD).repeat(caught)}
        named = resolve_rules(rules, licences=licences)
        table = card_text(view.hand[0]), [card_text(row) for row in view.rows[0, : rules.rows]]

        whole = stage(complete(named, *table, **known), 2, rng)
        assert (whole.cards_left == left).all()
        assert (whole.scores == scores).all()
        assert (whole.licence_holders == view.licence_holders[..., order]).all()
        for part in ("unseen", "reserve", "rows", "hand"):
            assert (getattr(whole, part) == getattr(view, part)).all()

        for staged in (whole, *(stage(complete(named, *table, left=own), 2, rng) for own in (None, left[0]))):
            assert (staged.action_mask() == view.action_mask()).all()
            played = staged.sample(rng)
            played.play_out(rng)
            assert (played.tallies[..., 0].sum(1) == rules.catches).all()
            assert all(count <= rules.copies[card % 6] for card, count in Counter(played.decks[0]).items())


def described(rng, **table):
    return stage(complete(Rules(2), **TABLE | table), 8, rng)


@pytest.mark.parametrize("table", [{"left": "5 6", "rows": "R1 Y4 / B2 / P3"}, {"rows": "R1 R2 / B2 B3 / G6"}])
def test_no_agent_reads_a_hand_from_a_past_that_was_made_up(rng, table):
    view = described(rng, **table)
    blind = view.unseen / view.unseen.sum(1, keepdims=True) * view.hand_sizes[:, 1:]
    np.testing.assert_allclose(make_agent("td").expected_hand(view), blind, atol=1e-6)
    np.testing.assert_allclose(posterior(view, particles=32).hands[:, 1], blind)  # as `champion` reads it
    clues = read_clues(view)  # as `ppo-v2` does
    assert not clues.turns.any()
    assert not clues.kept.any()
    assert "Turns so far" not in describe(view[0])


def test_the_turns_after_a_described_table_are_real_and_are_read(rng):
    games = described(rng, left="4 3", rows="R1 Y4 / B2 / -").sample(rng)
    for seat in (0, 1):
        games.step(games.action_mask().argmax(1))
        games.step(np.full(len(games), 12), where=games.current_player == seat)
    view = games.view()
    blind = view.unseen / view.unseen.sum(1, keepdims=True) * view.hand_sizes[:, 1:]
    assert not np.allclose(make_agent("td").expected_hand(view), blind, atol=1e-3)
    assert read_clues(view).kept.tolist() == [2] * len(games)
    assert describe(view[0]).partition("Turns so far")[2].partition("The table")[0].count(" on row ") == 2


def test_the_agent_that_advises_on_a_described_table_is_shown_no_earlier_turn():
    class Watchful(Lowest):
        def act(self, view, rng):
            turns_seen.append(view.history.turn.max() + 1)
            return super().act(view, rng)

    turns_seen = []
    advise(**TABLE, agent=Watchful(), playouts=2)
    assert min(turns_seen) == 1  # the one that is being tried


def test_advice_on_a_small_game_keeps_to_its_sizes():
    advice = advise(hand="R3 G1", rows="R1 Y2 / G2", left="2 1", rules="tiny", **QUICK)
    assert advice.rows == ("R1 Y2", "G2")
    assert advice.turns.set_index(["cards", "row"])["catch"]["R3", 0] == 3 + 2 - 1
    with pytest.raises(FatFishError, match="copies of B1, and the box holds 0"):
        advise(hand="R3 B1", rows="R1 / G2", rules="tiny", **QUICK)
    with pytest.raises(FatFishError, match="cards_each=2, not 3"):
        advise(Game(Rules.tiny(), seed=0), rules="small", **QUICK)


def test_what_is_filled_in_is_said():
    notes = " ".join(advise(**TABLE, seen="r6,r6 Y1", licences=2, **QUICK).assumptions)
    for words in ("4 players", "Cards left, yours first: 11 10 10 10", "2 caught cards", "Scores", "Licences drawn"):
        assert words in notes
    assert len(advise(**TABLE, players=2, left="11 10", scores=[0, 0], **QUICK).assumptions) == 2


def test_a_record_licence_keeps_its_figure(rng):
    rules = Rules(2, licences=CUSTOM[2:3])
    assert stage(complete(rules, **TABLE, holders="best_catch=1:14"), 1, rng).licence_figures.item() == 14
    assert "The figure to beat for best_catch is -12." in complete(rules, **TABLE, holders="best_catch=1").assumptions


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hand": "R3 B6 G2 G5 G5"}, "1 to 4 cards"),
        ({"hand": "R7"}, "not a card"),
        ({"hand": "R1 R1 R1 B6"}, "4 copies of R1"),
        ({"hand": None}, "needs a hand"),
        ({"rows": "R1 / B2"}, "give 3 rows"),
        ({"rows": "R1 R2 R3 R4 R5 / B2 / G1"}, "caught when it has 5"),
        ({"rows": "- / - / -"}, "game is over"),
        ({"rows": "- / - / R1 R2"}, "add up to one of 3"),
        ({"left": "12 12 12 12"}, "add up to"),
        ({"left": "12 12"}, "needs 4 numbers"),
        ({"left": "3"}, "you hold 3, not 4"),
        ({"left": "12 12 12 1"}, "no order of turns"),
        ({"left": "12 11 11 11", "seen": "R6"}, "cards seen need 1"),
        ({"left": "12 11 11 11", "scores": "4 0 0 0"}, "scores and licences held need 1"),
        ({"scores": "1 2 x 4"}, "whole number"),
        ({"scores": "900 0 0 0"}, "need 30 or more catches"),
        ({"holders": "rainbow=0"}, "no licence is in play"),
        ({"holders": "modest=0", "licences": "modest"}, "decided at the end"),
        ({"holders": "rainbow=4", "licences": "rainbow"}, "holder of rainbow"),
        ({"step": 3}, "goes with a record"),
        ({"position": "anything"}, "leave out hand, rows"),
    ],
)
def test_impossible_input_is_refused_with_the_reason(change, reason):
    with pytest.raises(FatFishError, match=reason):
        advise(**TABLE | change, **QUICK)


def test_only_a_seat_on_turn_gets_advice(rng):
    games = Games(Rules(2), 1, seed=0)
    with pytest.raises(FatFishError, match="seat 0 is on turn"):
        advise(games.view(1), **QUICK)
    games.play_out(rng)
    with pytest.raises(FatFishError, match="give a step"):
        advise(games.records()[0], **QUICK)


def test_the_command_takes_a_table_a_position_or_a_record(tmp_path, capsys, rng):
    assert main(["advise", "--hand", "r3,b6 g2 G5", "--rows", TABLE["rows"], "--playouts", "4", "--top", "2"]) == 0
    assert "Hand R3 G2 G5 B6" in (text := capsys.readouterr().out)
    assert "td plays on" in text

    games = Games(Rules(2, licences="rainbow"), 2, seed=0)
    games.play_out(rng)
    write_records(path := tmp_path / "games.jsonl", games.records())
    quick = ["advise", "--agent", "greedy", "--playouts", "4", "--json"]
    assert main([*quick, "--record", str(path), "--game", "1", "--step", "5", "--licences", "rainbow"]) == 0
    from_record = json.loads(capsys.readouterr().out)
    assert main([*quick, "--position", games.records()[1].replay(5).to_text()]) == 0
    assert json.loads(capsys.readouterr().out) == from_record
    assert from_record["version"] == 1
    for wrong, reason in (
        ("--game=2", "holds games 0 to 1"),
        ("--players=3", "players=2, not 3"),
        ("--licences=0", "rainbow"),
    ):
        assert main([*quick, "--record", str(path), "--step", "0", wrong]) == 2
        assert reason in capsys.readouterr().err


def test_licences_without_a_holder_are_listed_and_a_blank_row_is_refused():
    table = {"players": 4, "hand": "R3 B6 G2 G5", "agent": "greedy", "playouts": 4}
    advice = advise(rows="R1 Y4 / B2 / G6", licences="rainbow,heavy_net", holders="rainbow=1", **table)
    assert "Nobody holds heavy_net." in advice.assumptions
    with pytest.raises(FatFishError, match="with - for a closed one"):
        advise(rows="R1 Y4 / B2 / ", **table)
