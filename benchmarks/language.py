"""How `TextAgent` treats a language model: the time to read long answers, its batches, and its stand-in turns.

python benchmarks/language.py
"""

import statistics
import time
from contextlib import suppress

from fatfish_agents import TextAgent, match, parse_turn
from fatfish_env import FatFishError, Game, Rules


def reading_seconds(phrase, size):
    view = Game(Rules(players=2), seed=0).view()
    began = time.process_time()
    with suppress(FatFishError):
        parse_turn(view, phrase * (size // len(phrase)))
    return time.process_time() - began


def main():
    reading_seconds("G6 0", 4)  # This loads the engine.
    for phrase in ("G6 1 ", "G6 on row 0\n", "I could play G2, but "):
        short, long = (reading_seconds(phrase, size) for size in (133_000, 532_000))
        print(f"{phrase!r} repeated: {short:.2f} s for 133 kB, and {long:.2f} s for four times as much")

    sizes = []

    def answer(prompts):
        sizes.append(len(prompts))
        return [None] * len(prompts)

    silent = TextAgent(answer, retries=0, batched=True, legal_turns=False, name="stand-in turns")
    print(match(silent, "random", players=2, deals=512, seed=2027, progress=False))
    print(f"The median call had {statistics.median(sizes):.0f} prompts, from blocks of 256 games.")


if __name__ == "__main__":
    main()
