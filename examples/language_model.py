"""A small instruction-tuned language model plays a few games against `random`.

    pip install transformers
    python examples/language_model.py --model HuggingFaceTB/SmolLM2-135M-Instruct

The model is downloaded from the Hugging Face Hub, or read from a folder. One as small as the default often gives no
legal turn, and the result says how often a random one was played in its place.
"""

import argparse

from transformers import pipeline

from fatfish_agents import TextAgent, match
from fatfish_env import Rules


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a chat model's name or folder")
    parser.add_argument("--rules", default=Rules(players=2), help="tiny, small or a rules file")
    parser.add_argument("--deals", type=int, default=1, help="each is played from every seat")
    parser.add_argument("--retries", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=12, help="the most in one answer")
    parser.add_argument("--no-legal-turns", action="store_true", help="leave their list out of the prompts")
    args = parser.parse_args()
    generate = pipeline("text-generation", args.model, dtype="float32")

    def answer(prompt):
        # Beginning the answer for the model keeps a small one from retelling the rules.
        chat = [{"role": "user", "content": prompt}, {"role": "assistant", "content": "My turn:"}]
        (output,) = generate(chat, continue_final_message=True, max_new_tokens=args.tokens, do_sample=False)
        text = output["generated_text"][-1]["content"]
        print(repr(text), flush=True)
        return text

    agent = TextAgent(answer, retries=args.retries, legal_turns=not args.no_legal_turns, name=args.model)
    print(match(agent, "random", rules=args.rules, deals=args.deals, progress=False))


if __name__ == "__main__":
    main()
