"""Prompts, and the agent that plays by answering them."""

import re

import gymnasium
import numpy as np
import pytest

from fatfish_agents import match
from fatfish_agents.baselines.language import TextAgent, describe
from fatfish_env import AgentError, ArgumentError, Games, Rollout, Rules, collect, make_agent
from fatfish_env.formats.turns import parse_turn
from helpers import action_for, advance, arranged, play_turn


def listed_turns(prompt):
    return prompt.partition("Your legal turns:\n")[2].partition("\nChoose")[0].splitlines()


def longest_turn(prompt):
    return max(listed_turns(prompt), key=len)


def table(other_hand="P1 P2 P5 P6"):
    return arranged("R1 Y4 B2", "R3 G2 B6 B6", other_hand, reserve="G5")


def test_a_prompt_tells_the_history_the_table_and_the_hand():
    game = table()
    play_turn(game, "B6 B6", 2)
    play_turn(game, "P5 P6", 2)
    prompt = describe(game.view())
    assert "- seat 0 (you): B6 B6 on row 2\n- seat 1: P5 P6 on row 2, catching it for -1\n" in prompt
    assert "- row 0: R1 (worth 1)\n- row 1: Y4 (worth 4)\n- row 2: G5 (worth 5)\n" in prompt
    assert "- seat 1: score -1, cards left 10\n" in prompt
    assert f"Your hand: {' '.join(map(str, game.hand(0)))}\n" in prompt
    assert "It is the turn of seat 0." in describe(game.view(1))


def test_a_prompt_shows_no_hidden_card():
    assert describe(table().view(0)) == describe(table("P3 P3 P4 P4").view(0))
    assert describe(table().view(1)) != describe(table("P3 P3 P4 P4").view(1))


@pytest.mark.parametrize("rules", [Rules(3, licences=6), Rules.small()], ids=["licences", "small"])
def test_the_listed_turns_are_all_the_legal_ones(rules, rng):
    games = advance(Games(rules, 12, seed=0), rng, rules.deal_size, mistakes=0.05)
    for view in games.view(where=~games.done):
        prompt, turns = describe(view), view.turns()
        assert f"a row to {rules.catch_size} cards" in prompt
        assert all(rules.licence_pool[place].name in prompt for place in view.licences[0])
        parsed = [parse_turn(view, line) for line in listed_turns(prompt)]
        assert all(actions + [-1] * (4 - len(actions)) in turns.actions.tolist() for actions in parsed)
        assert len(parsed) == len(np.unique(np.column_stack([turns.row, turns.cards]), axis=0))


@pytest.mark.parametrize("batched", [False, True])
def test_each_turn_is_one_question_and_is_played_as_answered(batched):
    answers = []

    def answer(prompt):
        answers.append(longest_turn(prompt))
        return f"R1 looks weak, so:\n```\n{answers[-1]}\n```"

    agent = TextAgent((lambda prompts: list(map(answer, prompts))) if batched else answer, batched=batched)
    records = collect(agent, Rules(2, illegal="raise"), games=3, seed=0).records()
    played = [re.findall(r"- seat .*: (.* on row \d)", describe(record.replay().view())) for record in records]
    assert sorted(answers) == sorted(turn for turns in played for turn in turns)
    assert agent.reported_counts == {"turns": len(answers), "retries": 0, "random turns": 0}


def batched_agent():
    """Return an agent whose turns differ in length, and the number of prompts in each of its calls."""
    sizes = []

    def answer(prompts):
        sizes.append(len(prompts))
        return [listed_turns(prompt)[len(prompt) % len(listed_turns(prompt))] for prompt in prompts]

    return TextAgent(answer, batched=True), sizes


def assert_all_waiting_games_were_asked(sizes, games, most_turns):
    assert sizes[0] == games
    assert sizes == sorted(sizes, reverse=True)
    assert len(sizes) <= most_turns


def test_a_batched_model_gets_all_waiting_games_of_a_match():
    agent, sizes = batched_agent()
    assert match(agent, "random", players=2, deals=8, progress=False).mistakes == 0
    assert_all_waiting_games_were_asked(sizes, 16, 12)


def test_a_batched_model_gets_all_waiting_games_of_an_environment():
    agent, sizes = batched_agent()
    gymnasium.make_vec("FatFish-v0", 8, seat=3, opponents=agent).reset(seed=0)
    assert sizes == [8, 8, 8]


def test_a_batched_model_gets_all_waiting_games_of_collect_and_the_rollout_stays_true():
    class Noting:
        def decide(self, view, rng):
            return self.act(view, rng), {"observation": view.observe()}

        def act(self, view, rng):
            return make_agent("random").act(view, rng)

    agent, sizes = batched_agent()
    rollout = collect([agent, Noting()], Rules(2), 8, seed=0)
    assert_all_waiting_games_were_asked(sizes, 8, 12)
    np.testing.assert_array_equal(rollout.reward, Rollout.from_records(rollout.records()).reward)
    noted = rollout[rollout.agent == 1]
    np.testing.assert_array_equal(noted.extras["observation"], noted.observation)


def test_a_wrong_answer_is_asked_again_with_the_reason(rng):
    prompts, answers = [], iter(["P1 0", "R3 on row 2", "G2 on row 1"])
    agent = TextAgent(lambda prompt: prompts.append(prompt) or next(answers))
    assert agent.act(table().view(), rng).tolist() == [action_for(table(), "G2", 1)]
    assert prompts[1].startswith(prompts[0]) and "you hold no P1" in prompts[1]
    assert "red is at the end of row 0" in prompts[2]
    assert agent.reported_counts == {"turns": 1, "retries": 2, "random turns": 0}


def test_none_and_unclear_answers_are_asked_again(rng):
    answers = iter([None, "<think>I could try\nR3 on row 0\nbut", "Final answer: G2 on row 1"])
    agent = TextAgent(lambda prompt: next(answers))
    assert agent.act(table().view(), rng).tolist() == [action_for(table(), "G2", 1)]
    assert agent.reported_counts == {"turns": 1, "retries": 2, "random turns": 0}


def test_the_turn_that_stands_in_is_drawn_as_random_draws_it(rng):
    def cards_laid(agent, games):
        while (goes_on := games.current_player == 0).any():
            games.step(agent.act(games.view(0), rng), where=goes_on)
        return 12 - games.cards_left[:, 0]

    games = Games(Rules(2, illegal="raise"), deal_ids=[0] * 3000, seed=0)
    expected = cards_laid(make_agent("random"), games.copy()).mean()
    assert games[0].view().turns().count.mean() > expected + 0.5
    silent = TextAgent(lambda prompt: "", retries=0, legal_turns=False)
    assert cards_laid(silent, games[:200]).mean() == pytest.approx(expected, abs=0.2)
    assert silent.reported_counts["random turns"] == 200


def test_the_legal_turns_can_be_left_out(rng):
    prompts = []
    TextAgent(lambda prompt: prompts.append(prompt) or "R3 0", legal_turns=False).act(table().view(), rng)
    assert prompts == [describe(table().view(), legal_turns=False)]
    assert prompts[0].rpartition("\n\n")[0] == describe(table().view()).rpartition("\n\n")[0]
    assert not re.search(r"on row \d", prompts[0])


def test_a_turn_that_someone_else_began_is_finished_and_a_seat_off_turn_is_not_asked(rng):
    game, agent = table(), TextAgent(lambda prompt: "I end my turn.")
    game.step(action_for(game, "B6", 2))
    assert [agent.act(game.view(seat), rng).item() for seat in (0, 1)] == [12, 12]
    assert agent.reported_counts == {"turns": 1, "retries": 0, "random turns": 0}


def test_bad_input_is_refused(rng):
    with pytest.raises(ArgumentError, match="one game"):
        describe(Games(Rules(), 2).view())
    with pytest.raises(ArgumentError, match="needs a function"):
        TextAgent("a model's name")
    with pytest.raises(AgentError, match="must be text"):
        TextAgent(lambda prompt: {"content": "R3 0"}).act(table().view(), rng)
    with pytest.raises(AgentError, match="list of 1 answers"):
        TextAgent(lambda prompts: "R3 0", batched=True).act(table().view(), rng)
