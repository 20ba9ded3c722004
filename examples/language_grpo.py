"""Train a language model with TRL's GRPO, where an answer's reward is the value of its turn as `td` rates it.

    pip install trl
    python examples/language_grpo.py --out runs/grpo

The model is downloaded from the Hugging Face Hub, or read from a folder. Even the default one needs a GPU: on a CPU,
a step takes minutes. No game has to be played to its end: each prompt is one position from `td`'s games against itself,
without the list of legal turns. GRPO learns only where the answers to one prompt differ in reward, so some supervised
steps first teach a small model what a turn looks like.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from fatfish_agents import describe, parse_turn
from fatfish_env import FatFishError, Games, Rules, make_agent

NO_TURN = -0.5
"""The reward of an answer that is no legal turn. That of a legal one is its chance of the win, from 0 to 1."""


def positions(judge, rules, count, rng):
    """Return the views at the start of so many turns, drawn from the judge's games against itself."""
    games = Games(rules, count, seed=int(rng.integers(2**32)), stream="grpo")
    views = []
    while not games.done.all():
        views += games.view(where=~games.done & (games.laid == 0))
        games.step(judge.act(games.view(), rng))
    return [views[place] for place in rng.permutation(len(views))[:count]]


def prompt(view):
    return [{"role": "user", "content": describe(view, legal_turns=False)}]


def some_answer(view, rng):
    """Return a legal turn of one or two cards, with no thought for its value."""
    turns = re.findall(r"^\w\d(?: \w\d)? on row \d$", describe(view), re.MULTILINE)
    return [{"role": "assistant", "content": str(rng.choice(turns))}]


def turn_value(judge, view, answer):
    """Return the chance of the win after the turn that an answer names."""
    try:
        actions = parse_turn(view, answer, require_row=True)
    except FatFishError:
        return NO_TURN
    # The judge rates one of each set of turns that leave the same table and hand.
    legal = view.turns()
    chosen = (legal.actions[:, : len(actions)] == actions).all(1)
    rated, win, _ = judge.rate_turns(view)
    return win[rated.outcomes() == legal[chosen].outcomes()].item()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a chat model's name or folder")
    parser.add_argument("--small", action="store_true", help="play the small game, whose prompts are shorter")
    parser.add_argument("--warm-up", type=int, default=100, help="supervised steps")
    parser.add_argument("--warm-up-rate", type=float, default=2e-4, help="their learning rate")
    parser.add_argument("--steps", type=int, default=1000, help="steps of GRPO, of one position each")
    parser.add_argument("--rate", type=float, default=1e-5, help="their learning rate")
    parser.add_argument("--positions", type=int, default=1000, help="GRPO goes through them again and again")
    parser.add_argument("--answers", type=int, default=8, help="in each step; GRPO compares them with each other")
    parser.add_argument("--tokens", type=int, default=16, help="the most in one answer")
    parser.add_argument("--out", help="a new folder for the trained model; by default it is not saved")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.out and Path(args.out).exists():
        parser.error(f"{args.out} exists already")
    return args


def main():
    """Train, and return the rewards (steps, answers)."""
    args = parse_arguments()
    rng = np.random.default_rng(args.seed)
    rules = Rules.small() if args.small else Rules(players=2)
    judge = make_agent("td")
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype="float32")
    shared = {
        "output_dir": args.out or tempfile.gettempdir(),
        "seed": args.seed,
        "per_device_train_batch_size": args.answers,
        "bf16": torch.cuda.is_available(),
        "gradient_checkpointing": False,
        "save_strategy": "no",
    }

    if args.warm_up:
        examples = [
            {"prompt": prompt(view), "completion": some_answer(view, rng)}
            for view in positions(judge, rules, args.warm_up * args.answers, rng)
        ]
        config = SFTConfig(max_steps=args.warm_up, learning_rate=args.warm_up_rate, **shared)
        SFTTrainer(model, args=config, train_dataset=Dataset.from_list(examples)).train()

    views = positions(judge, rules, args.positions, rng)
    history = []

    def value_of_turn(completions, position, **_):
        """TRL passes the answers, and each further column of the data set under its name."""
        answers = [messages[-1]["content"] for messages in completions]
        values = [turn_value(judge, views[place], answer) for place, answer in zip(position, answers, strict=True)]
        history.append(values)
        return values

    config = GRPOConfig(
        max_steps=args.steps,
        learning_rate=args.rate,
        num_generations=args.answers,
        max_completion_length=args.tokens,
        **shared,
    )
    data = Dataset.from_list([{"prompt": prompt(view), "position": place} for place, view in enumerate(views)])
    trainer = GRPOTrainer(model, reward_funcs=value_of_turn, args=config, train_dataset=data)
    trainer.train()
    if args.out:
        trainer.save_model()

    rewards = np.array(history)
    for number, part in enumerate(np.array_split(rewards, min(4, len(rewards))), 1):
        print(f"part {number} of the steps: mean reward {part.mean():.2f}, {np.mean(part != NO_TURN):.0%} legal turns")
    return rewards


if __name__ == "__main__":
    main()
