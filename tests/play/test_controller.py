from math import comb
from types import SimpleNamespace

import numpy as np
import pytest

from fatfish_agents import AgentFailure, analyse
from fatfish_agents.play.adviser import Adviser, opinion
from fatfish_agents.play.controller import Controller, Player, Roster
from fatfish_env import FatFishError, Game, Rules
from fatfish_env.formats.turns import legal_turns, parse_turn
from helpers import SMALL_RULES, arranged

ANN, BEN, BOT = Player("Ann"), Player("Ben"), Player("heuristic", "heuristic")


def play_on(controller, turns=999):
    """People play their first legal turn."""
    for _ in range(turns):
        if controller.agent_on_turn:
            controller.play(controller.ask_agent())
        elif not controller.game.done:
            controller.play(next(iter(legal_turns(controller.game.view()).values())))
    return controller


@pytest.mark.parametrize("rules", [Rules(3, licences=3), *SMALL_RULES], ids=repr)
def test_a_whole_game_is_its_record_and_prints_nothing(roster, capsys, rules):
    controller = play_on(Controller(Game(rules, seed=0), [ANN, *[BOT] * (rules.players - 1)], roster, 0))
    record = controller.record()
    assert record.replay().done
    assert record.replay().to_text() == controller.game.to_text()
    assert sum((turn.actions for turn in controller.turns), ()) == record.actions
    assert capsys.readouterr().out == ""


def test_a_turn_that_fails_half_way_changes_nothing(roster):
    controller = Controller(Game(Rules(2, illegal="raise"), seed=0), [ANN, BOT], roster, 0)
    with pytest.raises(FatFishError):
        controller.play([controller.game.legal_actions()[0]] * 2)
    assert (controller.turns, controller.record().actions) == ([], ())


def test_a_mistake_that_the_rules_forbid_names_the_agent(roster, monkeypatch):
    monkeypatch.setattr(roster.agent("heuristic"), "act", lambda view, rng: [12])
    with pytest.raises(AgentFailure, match="agent heuristic failed"):
        Controller(Game(Rules(2, illegal="raise"), seed=0), [BOT, ANN], roster, 0).ask_agent()


def test_an_agent_with_memory_has_a_copy_for_each_seat_and_hears_of_the_end(roster, monkeypatch):
    copies, act = [], roster.agent("heuristic").act

    class Copy:
        def __init__(self):
            copies.append(self)
            self.seats, self.ends = set(), []

        def act(self, view, rng):
            self.seats.add(int(view.seat[0]))
            return act(view, rng)

        def end(self, view):
            self.ends.append((int(view.seat[0]), bool(view.done[0])))

    monkeypatch.setattr(roster.agent("heuristic"), "spawn", Copy, raising=False)
    play_on(Controller(Game(Rules(3), seed=0), [ANN, BOT, BOT], roster, 0)).tell_agents_the_end()
    assert [(copy.seats, copy.ends) for copy in copies] == [({1}, [(1, True)]), ({2}, [(2, True)])]


def test_undo_goes_back_round_by_round_but_not_past_another_person(roster):
    controller = play_on(Controller(Game(Rules(3), seed=0), [BOT, ANN, BOT], roster, 0), 7)
    for number in (4, 1):
        turn = controller.turns[number]
        assert controller.undo() is turn
        assert (controller.game.to_text(), len(controller.turns)) == (turn.before.to_text(), number)
    with pytest.raises(FatFishError, match="not played a turn yet"):
        controller.undo()
    with pytest.raises(FatFishError, match="another person has played"):
        play_on(Controller(Game(Rules(2), seed=0), [ANN, BEN], roster, 0), 2).undo()


def test_a_branch_keeps_the_deal_only_if_every_hand_is_open(roster):
    controller = play_on(Controller(Game(Rules(3, licences=2), seed=0), [ANN, BEN, BOT], roster, 0), 5)
    before, now = controller.position(3), controller.game.to_text()
    opened, hidden = controller.branch(3, None, "Ann", "greedy"), controller.branch(3, 0, "Ann", "greedy")
    assert opened.game.to_text() == before.to_text()
    assert hidden.game.deck != before.deck
    assert hidden.game.observe(0).tolist() == before.observe(0).tolist()
    assert hidden.names == ["Ann", "greedy", "heuristic"]
    assert play_on(hidden).record().replay().scores == hidden.game.scores
    assert controller.game.to_text() == now
    with pytest.raises(FatFishError, match="game is over"):
        hidden.branch(len(hidden.turns), None, "Ann", "greedy")


def test_a_branch_of_one_seat_keeps_no_trace_of_another_hand(roster, monkeypatch):
    seeded = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed=None: seeded(0))
    records = []
    for hand in ("R1 R2 Y2 Y3", "R1 Y2 B3 B4", "Y2 Y3 Y3 Y6"):  # Y2 changes slots, and once nothing can follow it.
        controller = Controller(arranged("R6 Y1 B2", hand, "P6 R3 R3 R4"), [BOT, ANN], roster, 0)
        controller.play(parse_turn(controller.game.view(), "Y2 1"))
        records.append(controller.branch(1, 1, "Ann", "greedy").record())
    assert records[0] == records[1] == records[2]


def test_a_variations_record_names_all_who_played_a_seat_and_where_it_branched(roster):
    real = play_on(Controller(Game(Rules(4), seed=0), [ANN, BOT, BOT, BEN], roster, 0), 4)
    first = play_on(real.branch(2, None, "human", "greedy"), 2)
    assert first.record().agents == tuple(
        f"{names} (variation from turn 3)" for names in ("Ann, then greedy", "heuristic", "human", "greedy")
    )
    second = first.branch(2, 1, "Cy", "random").branch(0, None, "human", "random")
    mark = " (variation from turn 5, hidden cards dealt anew)"
    assert second.record().agents[:2] == (
        f"Ann, then greedy, then human{mark}",
        f"heuristic, then Cy, then random{mark}",
    )
    assert real.record().agents == ("Ann", "heuristic", "heuristic", "Ben")


def test_a_hint_begins_with_the_networks_opinion_and_sharpens(roster):
    game, adviser = arranged("R6 R1 R2", "Y6 G6 B6 P6"), Adviser(roster, "td", 70)
    hints = [adviser.hint(game, playouts) for playouts in adviser.budgets]
    assert [hint["playouts"] for hint in hints] == [0, 32, 70]
    best = [hint["turns"][0] for hint in hints]
    assert [turn["margin_range"] is None for turn in best] == [True, False, False]
    assert {(turn["row"], len(turn["cards"])) for turn in best} == {(0, 4)}


def test_likely_colours_are_the_next_seats_by_the_posterior_and_by_counting(roster, monkeypatch):
    game = arranged("R6 R1 R2", "Y6 G6 B6 R3", "R3 R3 P4 P4", "Y1 Y1 G1 G1", rules=Rules(3))
    knowing = SimpleNamespace(sample=lambda rng, games: game.to_games()[games])
    monkeypatch.setattr("fatfish_agents.play.adviser.posterior", lambda view, agent, seed: knowing)
    seat, chances, blind = Adviser(roster, "greedy").likely_colours(game.view()).values()
    assert (seat, chances) == (1, [1, 0, 0, 0, 1])
    unseen = game.view().unseen[0].reshape(5, 6).sum(1).tolist()
    assert blind == pytest.approx([1 - comb(sum(unseen) - each, 4) / comb(sum(unseen), 4) for each in unseen])


def test_a_hint_shares_a_networks_whole_policy_out_among_its_turns():
    view, network = arranged("B3 G6 B3", "B4 P1 P1 P4").view(), Roster(["ppo"]).agent("ppo")
    found, (policy, value) = opinion(network, analyse(view, "greedy", playouts=2)), network.evaluate(view)
    first_cards = {(first["card"], first["row"]): first["probability"] for first in found["first_cards"]}
    assert sum(found["turns"]) == pytest.approx(1, abs=1e-4) == sum(first_cards.values())
    assert found["value"] == value[0]
    assert first_cards["P1", 1] == pytest.approx(policy[0, [4, 7]].sum(), abs=1e-5)


def test_a_failing_network_leaves_the_rest_of_the_hint(roster, monkeypatch):
    monkeypatch.setattr(type(roster.agent("heuristic")), "evaluate", lambda *_: np.zeros(3)[5], raising=False)
    hint = Adviser(roster, "greedy").hint(Game(seed=0), 2)
    assert hint["turns"]
    assert hint["network_failures"][0].startswith("heuristic has no opinion: in evaluate(), IndexError")
