import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fatfish_agents import match
from fatfish_agents.analysis.tables import tables
from fatfish_agents.studies import common, decks, habits, licences, seats, thumb, training
from fatfish_agents.studies.plots import plot
from fatfish_env import Rules, make_agent
from helpers import arranged

TWO = Rules(2)
ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def line(name, estimate, reach=1.0, /, **others):
    return {name: estimate, f"{name}_low": estimate - reach, f"{name}_high": estimate + reach, **others}


def turns_of(agent):
    return tables(common.play(common.deal(TWO, 150), [agent])).turns


def test_a_duel_against_oneself_is_exactly_level():
    margin, wins = common.duel("heuristic", "heuristic", Rules(3), 20)
    assert margin == pytest.approx(np.zeros(20))
    assert wins == pytest.approx(np.full(20, 1 / 3))


def test_repeating_the_lines_of_a_game_narrows_no_interval(rng):
    table = pd.DataFrame({"game": range(50), "group": "a", "value": rng.random(50)})
    once, often = (common.by_game(each, ["group"], "value") for each in (table, pd.concat([table] * 9)))
    pd.testing.assert_frame_equal(once, often)
    assert once["value"].item() == pytest.approx(table["value"].mean())


def test_a_table_has_a_column_for_each_condition():
    entries = [line("gain", 3, cards_laid=1, players=2), line("gain", -1, cards_laid=2, players=4)]
    assert common.side_by_side(pd.DataFrame(entries), ["cards_laid"], "players", "gain").splitlines() == [
        "| cards laid | 2 players | 4 players |",
        "| --- | --- | --- |",
        "| 1 | +3.0 (+2.0 to +4.0) |  |",
        "| 2 |  | -1.0 (-2.0 to +0.0) |",
    ]


def test_seats_share_out_the_wins_and_the_answer_follows_the_intervals():
    values = seats.seat_values("greedy", [Rules(3)], 100)
    assert (values["margin"].sum(), values["win_rate"].sum()) == pytest.approx((0, 1))
    for edge, words in ((0.5, "| 2 | none is clear | none is clear |"), (3, "| 2 | seat 1: +3.0 (+2.0 to +4.0)")):
        made = [line("margin", each, players=2, seat=n, win_rate=0.5) for n, each in enumerate((-edge, edge))]
        assert words in seats.seat_answer(pd.DataFrame(made))


def test_among_equal_players_without_dice_the_deal_is_everything():
    same = seats.luck_and_skill(["heuristic"], [TWO], 100)
    assert same["share"].tolist() == pytest.approx([0, 1, 0])
    mixed = seats.luck_and_skill(["heuristic", "random"], [TWO], 200)
    assert mixed["share_low"][0] > 0.1
    assert mixed["share"].sum() == pytest.approx(1)
    assert "mostly luck: 2" in seats.luck_answer(same)


def test_the_known_habits_of_greedy_are_found():
    seen = habits.watch("greedy", [TWO], 300)
    rates, shares = habits.catch_rates(seen.turns), habits.cards_laid(seen.turns)
    assert (rates.query("worth_on_offer > 0")["caught"] == 1).all()
    assert (rates.query("worth_on_offer < 0")["caught"] == 0).all()
    assert shares.query("kind == 'without a catch'")["share"].tolist() == [1, 0, 0, 0]
    assert "| without a catch | 1 | 100.0% (" in habits.cards_answer(shares, seen.turns)
    assert re.search(r"\| 2 \| has cards \| has cards \| [02] \|", habits.catch_answer(rates, seen.turns))
    order = habits.finishing(seen.games)
    assert order["margin"].sum() == pytest.approx(0)
    assert f"whoever lays the last card | {order['margin'][1]:+.1f} (" in habits.finishing_answer(order)


def test_orders_are_obeyed_without_mistakes():
    free = turns_of("random")
    eager, picky, lavish, hasty = (
        turns_of(habits.Overruled(make_agent("random"), each)) for each in habits.ORDERS.values()
    )
    assert not any(each["mistakes"].any() for each in (eager, picky, lavish, hasty))
    assert eager.query("best_catch > 0")["caught"].all()
    poor = "caught and worth <= 6 and not must_catch"
    assert picky.query(poor).empty
    assert not free.query(poor).empty
    assert lavish.query("not caught")["count"].mean() > free.query("not caught")["count"].mean() + 0.1
    late = "cards_left in (3, 4) and not caught"
    assert hasty.query(late)["count"].mean() > free.query(late)["count"].mean() + 0.1


def test_a_bad_order_costs_points():
    effects = habits.order_effects("heuristic", [TWO], 100)
    assert effects["margin_high"][0] < 0
    assert "worth more than 0 | -" in habits.order_answer(effects)


@pytest.mark.parametrize(("rules", "first_card"), [(["spoil", "variety"], ("B4", 2)), (["price", "low"], ("Y2", 1))])
def test_rules_of_thumb_are_followed(rules, first_card, rng):
    game = arranged("R1 Y1 B1", "R3 Y2 B4 B4")
    slot, row = divmod(thumb.ThumbPlayer(rules).act(game.view(), rng)[0], 3)
    assert (str(game.hand(0)[slot]), row) == first_card


def test_a_catch_must_pay_for_its_extra_cards_unless_they_are_the_last():
    cost = thumb.PRICE
    for rules, last_cards_bonus in ((["price"], 0), (["price", "finish"], cost)):
        turns = turns_of(thumb.ThumbPlayer(rules)).query("caught and not must_catch")
        left_over = turns["worth"] - cost * (turns["count"] - 1)
        is_last = turns["count"] == turns["cards_left"]
        assert left_over[~is_last].min() == 1
        assert left_over[is_last].min() == 1 - last_cards_bonus


def test_the_beginner_is_as_strong_as_greedy_and_the_rules_make_it_stronger():
    low, high = match(thumb.ThumbPlayer(()), "greedy", players=2, deals=200, progress=False).win_rate_interval
    assert low < 0.5 < high
    tests = thumb.thumb_tests("greedy", [TWO], 100)
    assert tests.query("rule == 'all but hoard'")["gain_low"].item() > 0
    assert f"| {thumb.RULES_OF_THUMB['price']} | +" in thumb.thumb_answer(tests)


def test_unaware_seats_play_as_if_there_were_no_licences():
    rules, nobody = Rules(2, licences="heavy_net"), np.zeros((50, 2), bool)
    plain = common.play(common.deal(TWO, 50), ["heuristic"])
    blind, keen = (licences.play_unaware("heuristic", rules, 50, aware) for aware in (nobody, ~nobody))
    assert (blind.history.card == plain.history.card).all()
    assert (blind.scores == plain.scores + 10 * blind.licence_holders[:, 0]).all()
    assert (keen.history.card != plain.history.card).any()


def test_a_licence_pays_only_an_agent_that_heeds_it():
    pool = [each for each in TWO.licence_pool if each.name == "break_even"]
    worths, changes = licences.licence_study("heuristic", 2, pool, 200)
    assert "| pays | +" in licences.worth_answer(worths)
    assert "| break_even (+10) | +" in licences.change_answer(changes)
    worths, changes = licences.licence_study("heuristic?licences=false", 2, pool, 20)
    assert worths["gain"].item() == 0
    assert not changes["change"].any()
    assert licences.change_answer(changes).endswith("| break_even (+10) |  |  |  |\n")


def test_higher_cards_make_richer_catches():
    assert {5 * sum(copies) for copies in decks.DECKS.values()} == {100}
    both = {name: decks.DECKS[name] for name in ("more low cards", "more high cards")}
    findings, won = decks.deck_findings("heuristic", 2, both, 50), decks.deck_licences("heuristic", 2, both, 150)
    answer = decks.deck_answer(findings, won)
    assert re.search(r"catch \| yes \| \S+ \(more low cards\) \| \S+ \(more high cards\) \| yes", answer)
    assert re.search(r"light_net \| \S+ \(more high cards\) .* yes", answer)


def test_standings_and_curves_are_worded_from_their_figures():
    cross = training.cross_table({"random": "random", "greedy": "greedy"}, 100)
    assert training.cross_answer(cross) == "- **greedy** beats random.\n- **random** beats nobody."
    assert "loses to `greedy`" in training.standing_answer(
        training.standings({"a": "random"}, "greedy", 3, 99), "greedy", 3
    )
    metrics = pd.DataFrame(
        [line("win_rate", rate, 0.05, steps=1000 * n, seconds=n) for n, rate in enumerate((0.3, 0.52, 0.7))]
    )
    answer = training.curve_answer(training.curves({"run": metrics}), {"par": 0.5, "the sky": 0.9})
    assert "in its one seed, passes par within 2,000 steps and never clearly passes the sky" in answer
    seeds = pd.concat(
        [metrics.assign(seed=0), metrics.assign(seed=1, steps=2 * metrics["steps"]), metrics[:2].assign(seed=2)]
    )
    answer = training.curve_answer(training.curves({"run": seeds}), {"par": 0.5})
    assert "over 3 seeds, passes par within 2,000 and 4,000 steps (but not in 1 of the seeds)" in answer


@pytest.mark.parametrize(
    ("rates", "threshold"),
    [((0.3, 0.4, 0.55), None), ((0.3, 0.4, 0.9), None), ((0.55, 0.7, 0.8), 2), ((0.7, 0.8, 0.4), None)],
)
def test_a_threshold_needs_two_clear_bins(rates, threshold):
    curve = pd.DataFrame([line("caught", rate, 0.1, worth_on_offer=2 * n) for n, rate in enumerate(rates)])
    assert habits.catch_threshold(curve) == threshold


def test_the_games_until_skill_shows_follow_from_its_share():
    shares = pd.DataFrame([line("share", 0.225, 0.025, players=2, cause=cause) for cause in seats.CAUSES])
    assert "| 3.0 to 4.0 |" in seats.luck_answer(shares)


@pytest.mark.parametrize("along", ["number", "name"])
def test_plots_draw_each_interval(along):
    table = pd.DataFrame([line("value", n, number=n, name=f"x{n}", kind="a", players=2 + n // 2) for n in range(4)])
    figure = plot(table, along, "value", "Title", series="kind", panels="players")
    assert [axes.get_title() for axes in figure.axes] == ["2 players", "3 players"]
    bars = np.array(figure.axes[1].containers[0].lines[2][0].get_segments())
    assert bars[..., int(along == "number")].tolist() == [[1, 3], [2, 4]]


def test_the_notebooks_are_stored_with_small_clean_outputs():
    assert len(NOTEBOOKS) == 6
    for path in NOTEBOOKS:
        cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
        outputs = [output for cell in cells for output in cell["outputs"]]
        assert all(cell["execution_count"] for cell in cells)
        assert "image/png" in {kind for output in outputs for kind in output.get("data", ())}
        words = json.dumps([[each.get("text"), each.get("data", {}).get("text/plain")] for each in outputs])
        assert not re.search(r"/(tmp|home|root|Users|work)/|Traceback|\bnan\b", words)
        assert path.stat().st_size < 500_000


def test_the_page_of_advice_has_the_figures_that_the_notebook_computed():
    (answer,) = json.loads((ROOT / "notebooks" / "3-strategy.ipynb").read_bytes())["cells"][-1]["outputs"]
    page = (ROOT / "docs" / "advice.md").read_text("utf-8")
    assert set("".join(answer["data"]["text/markdown"]).splitlines()) <= set(page.splitlines())
    assert all(rule in page for rule in thumb.RULES_OF_THUMB.values())
