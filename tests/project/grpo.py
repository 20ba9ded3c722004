"""The GRPO example teaches a tiny, untrained model. It needs TRL, so only `make ecosystem` runs this file."""

import runpy
import sys
from pathlib import Path

import numpy as np
import torch
from scipy.stats import ttest_ind
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from fatfish_agents import describe, parse_turn
from fatfish_env import Games, Rules, make_agent

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "language_grpo.py"))
CHAT = (
    "{% for message in messages %}{{ message.role }} {{ message.content }} <end> {% endfor %}"
    "{% if add_generation_prompt %}assistant {% endif %}"
)


def save_tiny_model(folder):
    """Write a chat model with random weights, which has a token for each word of the small game's prompts."""
    words = Tokenizer(models.WordLevel(unk_token="<unknown>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    texts = ["user assistant", *map(describe, Games(Rules.small(), 20, seed=0).view())]
    words.train_from_iterator(texts, trainers.WordLevelTrainer(special_tokens=["<pad>", "<end>", "<unknown>"]))
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<end>", chat_template=CHAT
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer), pad_token_id=0, eos_token_id=1, bos_token_id=None, **sizes)
    LlamaForCausalLM(config).save_pretrained(folder)


def test_an_answer_earns_the_win_chance_of_its_turn():
    judge = make_agent("td")
    view = Games(Rules(2), 1, seed=0).view()
    turns, win, _ = judge.rate_turns(view)
    answers = describe(view).partition("Your legal turns:\n")[2].splitlines()[:-1]
    values = {tuple(parse_turn(view, answer)): EXAMPLE["turn_value"](judge, view, answer) for answer in answers}
    assert set(values.values()) == set(win.tolist())
    best = turns.actions[win.argmax()]
    assert values[tuple(best[best >= 0])] == win.max()
    assert EXAMPLE["turn_value"](judge, view, "R9 on row 7") == EXAMPLE["NO_TURN"]


def test_the_rewards_on_a_few_positions_rise(tmp_path, monkeypatch):
    save_tiny_model(tmp_path / "tiny")
    options = "--small --warm-up 40 --warm-up-rate 1e-2 --steps 140 --rate 2e-3 --positions 2 --tokens 6"
    folders = ["--model", str(tmp_path / "tiny"), "--out", str(tmp_path / "trained")]
    monkeypatch.setattr(sys, "argv", ["language_grpo", *folders, *options.split()])
    first, *_, last = np.array_split(EXAMPLE["main"](), 4)
    assert (np.ptp(first, axis=1) > 0).mean() > 0.25, "GRPO learns only from answers that differ in reward"
    assert ttest_ind(last.mean(1), first.mean(1), alternative="greater").pvalue < 0.001
    assert (tmp_path / "trained" / "model.safetensors").is_file()
