"""A cold `blink trace`, beside a bare transformers script that only generates as many tokens.

python -m benchmarks.cold [--tokens 32]
"""

import argparse
import sys
from pathlib import Path

from benchmarks.measure import process_cost

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PICTURE = str(Path(__file__).parents[1] / "docs/images/rainfall.png")
QUESTION = "Describe this chart in detail."
BARE = """
import sys, torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from blink.models.patches import replace_convolutions
from blink.models.tuning import use_onednn
name, picture, question, tokens = sys.argv[1:]
processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
use_onednn(model := AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32))
replace_convolutions(model)
turn = [{"type": "image", "path": picture}, {"type": "text", "text": question}]
inputs = processor.apply_chat_template(
    [{"role": "user", "content": turn}],
    add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
)
print(processor.decode(model.generate(**inputs, max_new_tokens=int(tokens))[0]))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", default="32")
    tokens = parser.parse_args().tokens
    trace = [Path(sys.executable).with_name("blink"), "trace", MODEL, PICTURE, QUESTION, "--exact"]
    trace += ["--layers", "20", "21", "--max-image-tokens", "64", "--max-tokens", tokens]
    commands = {
        "blink trace": [*trace, "--set", "temperature=0"],
        "bare script": [sys.executable, "-c", BARE, MODEL, PICTURE, QUESTION, tokens],
    }
    rounds = [{name: process_cost(words) for name, words in commands.items()} for _ in range(3)]
    for name in commands:
        print("{}: {:.1f} CPU-s, {:.1f} s".format(name, *min(costs[name] for costs in rounds)))


if __name__ == "__main__":
    main()
