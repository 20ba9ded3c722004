import json

import numpy as np
import pandas as pd
import pytest

from fatfish_agents import review, review_turns, summarise_review, tables
from fatfish_agents.analysis import review as reviewing
from fatfish_agents.cli import main
from fatfish_env import FatFishError, Games, Rules, collect, write_records
from helpers import advance, arranged
from search_helpers import Counter


def records_of(agents, games, rules=None):
    return collect(agents, rules or Rules(2), games, seed=0).records()


def test_there_is_a_row_for_each_whole_turn_of_any_games(rng, monkeypatch):
    monkeypatch.setattr(reviewing, "_GAMES_AT_ONCE", 5)
    rules = (Rules(3, licences=2), Rules.small(), Rules(2))
    batches = [advance(Games(each, 4, seed=0), rng, 40, mistakes=0.4).records() for each in rules]
    records = [record for same_place in zip(*batches, strict=True) for record in same_place]
    rows, turns = review(records, Counter()), tables(records).turns
    assert rows["mistakes"].max() == 3
    for own, theirs in {"game": "game", "number": "turn", "seat": "seat", "mistakes": "mistakes"}.items():
        assert rows[own].tolist() == turns[theirs].tolist()
    assert rows["turn"].tolist() == (turns["cards"] + " on row " + turns["row"].astype(str)).tolist()
    assert rows["margin"].tolist() == (turns["worth"] - 2 * turns["count"]).tolist()
    assert review(records, Counter(), seats=[1]).equals(rows[rows["seat"] == 1].reset_index(drop=True))


def test_a_missed_catch_costs_its_worth():
    game = arranged("Y6 G1 B1", "R5 R6 P5 P6", "R1 R2 Y1 Y2")
    for action in (0, 6, 9, 12, 0 + 1, 12):  # R5 P5 P6 on row 0, and then R1 on row 1
        game.step(action)
    row = review(game.record(), Counter()).iloc[1]
    worth = 6 + 5 + 6 - 5 - 1
    assert (row["turn"], row["best"], row["margin"], row["loss"]) == ("R1 on row 1", "R1 on row 0", -2, worth)


def test_points_lost_rank_the_agents_and_the_judge_loses_none():
    records = records_of(["random", "heuristic"], 30) + records_of("td", 10)
    rows = review(records)
    summary = summarise_review(rows, worst=2)
    assert summary.agents.index.tolist() == ["td", "heuristic", "random"]
    assert summary.agents["points_lost"].iloc[0] < 0.5
    assert summary.agents["games"].tolist() == [10, 30, 30]
    random = rows[rows["agent"] == "random"]
    assert summary.agents["points_lost"].iloc[2] == pytest.approx(random["loss"].sum() / 30)
    assert summary.worst[summary.worst["agent"] == "random"]["loss"].tolist() == random["loss"].nlargest(2).tolist()
    assert (rows["loss"] >= 0).all()


def test_a_search_rates_the_played_turn_and_no_row_depends_on_hidden_cards():
    (record,) = records_of("random", 1, Rules.small())
    rows = review(record, "heuristic", playouts=4)
    assert rows["loss_error"].notna().all()
    assert summarise_review(review_turns(record, "heuristic", playouts=4)).agents["games"].tolist() == [1]

    game, twin = (arranged("Y6 G1 B1", hand, "R1 R1 R2 G2") for hand in ("R3 R4 P5 P6", "R3 P1 B2 B4"))
    for each in (game, twin):
        for action in (0, 12, 0, 12):
            each.step(action)
    assert twin.hand(0) != game.hand(0)
    first, second = (review(each.record(), Counter(), playouts=4).iloc[1] for each in (game, twin))
    assert first.equals(second)


def test_a_file_is_read_as_it_is_needed(monkeypatch):
    monkeypatch.setattr(reviewing, "_GAMES_AT_ONCE", 2)
    records = iter(records_of("greedy", 6))
    assert next(review_turns(records, Counter()))["game"].unique().tolist() == [0, 1]
    assert len(list(records)) == 4


def test_workers_change_nothing():
    records = records_of("random", 2, Rules.small())
    assert review(records, "greedy", playouts=2, workers=2).equals(review(records, "greedy", playouts=2))


def test_no_games_give_no_rows_and_a_judge_without_an_opinion_is_refused():
    assert "no turn" in str(summarise_review(review([], Counter())))
    with pytest.raises(FatFishError, match="greedy has neither"):
        review_turns([], "greedy")


def test_a_judge_that_leaves_out_the_played_turn_is_refused():
    class Choosy(Counter):
        def rate_turns(self, view):
            turns, win, margin = super().rate_turns(view)
            best = turns.best(margin)
            return turns[best], win[best], margin[best]

    with pytest.raises(FatFishError, match="leaves out legal turns"):
        review(records_of("random", 2), Choosy())


def test_the_command_prints_a_summary_and_writes_the_rows(tmp_path, capsys, rng):
    games, path, out = Games(Rules(2), 3, seed=0), tmp_path / "games.jsonl", tmp_path / "turns.csv"
    games.play_out(rng)
    write_records(path, games.records(["=evil\x1b[2J", "plain"]))
    assert main(["review", str(path), "--out", str(out)]) == 0
    text = capsys.readouterr().out
    assert "plain loses" in text
    assert "run too high" in text
    assert "\x1b" not in text
    stored, rows = pd.read_csv(out), review(path)
    np.testing.assert_allclose(stored["loss"], rows["loss"])
    assert stored.columns.tolist() == rows.columns.tolist()
    assert stored["agent"][0].startswith("'=")

    assert main(["review", str(path), "--seat", "1", "--worst", "1", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [(each["agent"], each["games"]) for each in printed["agents"]] == [("plain", 3)]
    assert printed["worst"][0]["loss"] == rows[rows["seat"] == 1]["loss"].max()

    written = out.read_bytes()
    with path.open("a", encoding="utf-8") as file:
        file.write("nonsense\n")
    refusals = ((out, [], "exists"), (path, ["--overwrite"], "itself"), (out, ["--overwrite"], "line 4"))
    for target, flags, reason in refusals:
        assert main(["review", str(path), "--out", str(target), *flags]) == 2
        assert reason in capsys.readouterr().err
    assert out.read_bytes() == written


def test_unfinished_games_do_not_lower_the_points_lost_in_a_game():
    records = records_of(["greedy", "random"], 6)
    begun = [record.replay(12).record(record.agents) for record in records]
    whole, mixed, none = (summarise_review(review(each, Counter())) for each in (records, records + begun, begun))
    figures = ["games", "points_lost", "points_lost_low", "points_lost_high"]
    pd.testing.assert_frame_equal(mixed.agents[figures], whole.agents[figures])
    assert mixed.agents["unfinished"].tolist() == [6, 6]
    assert "leaves out: 6" in str(mixed)
    assert "random has no finished game" in str(none)
    assert [agent["points_lost"] for agent in none.to_dict()["agents"]] == [None, None]


def test_a_summary_counts_the_mistakes(rng):
    rows = review(advance(Games(Rules(2), 3, seed=0), rng, 200, mistakes=0.4).records(), Counter(), seats=0)
    summary = summarise_review(rows)
    assert summary.agents["mistakes"].tolist() == [rows["mistakes"].sum()] != [0]
    assert str(summary).startswith("(no name) loses")
    assert f"fiasco card comes on top: {rows['mistakes'].sum()}." in str(summary)
    with pytest.raises(FatFishError, match="the rows that review"):
        summarise_review(records_of("greedy", 1))
