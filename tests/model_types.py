"""Which model types blink reads: `python -m tests.model_types [TYPE…]` prints the docs' list.

Each type with a recipe is built as a tiny random checkpoint and compared with transformers alone.
All the others that transformers knows are judged by their default configuration.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from blink.attention.reliance import reliance, score
from blink.attention.replay import replay
from blink.attention.verify import compare, judge
from blink.errors import BlinkError
from blink.models.architecture import check_architecture
from blink.models.chat import Chat
from blink.models.model import Model
from blink.models.settings import ModelSettings
from tests import reference, tiny
from tests.tiny import others

LAYERS = [3, 7]
LENGTH = 80  # longer than any tiny window


def largest_difference(folder):
    """Of V from eager attention's, with one picture and two. All else is asserted."""
    model = Model.load(Chat.load(folder, ModelSettings(checkpoint=folder.name, device="cpu")))
    stock, worst = reference.stock_model(model), 0.0
    tokens, positions = reference.made_up(LENGTH)
    for shown in (["wide"], ["tall", "wide"]):
        prompt = reference.prompt_for(model, pictures=shown)
        attention = replay(model, prompt, tokens, positions, LAYERS)
        weights, logprobs = reference.eager(model, prompt, tokens[:-1], stock)
        rows = np.mean([weights[layer].mean(0)[-LENGTH:] for layer in LAYERS], axis=0)
        worst = max(worst, np.abs(rows[:, prompt.visual_index].sum(1) - attention.image).max())
        stored = logprobs[-LENGTH:][range(LENGTH), tokens]
        np.testing.assert_allclose(score(model, prompt, tokens).logprob, stored, atol=1e-4)
        response, _ = reference.made_up_response(prompt, LENGTH, stored)
        judge("0", compare(model, prompt, response, positions, attention), "float32")
    assert worst < 3e-5, f"V is off by {worst}"

    asked = reference.item(pictures=shown)
    greedy = reference.respond(model, [asked], temperature=0, max_tokens=32)["0"]["token_ids"]
    inputs = reference.stock_inputs(model.chat, prompt)
    expected = stock.generate(**inputs, do_sample=False, max_new_tokens=32)[0, len(prompt.ids) :]
    assert greedy.tolist() == expected.tolist(), "greedy tokens differ from generate's"

    prompts = [reference.prompt_for(model, pictures=[name]) for name in ("wide", "wide-too")]
    hidden = [score(model, p, tokens).logprob - reliance(model, p, tokens) for p in prompts]
    np.testing.assert_allclose(*hidden, atol=1e-4, err_msg="a hidden picture leaks")
    return worst


def refusal_by_configuration(kind):
    try:
        check_architecture(transformers.AutoConfig.for_model(kind), kind)
    except BlinkError as error:
        return reason(error)
    except ImportError, TypeError, ValueError:  # It has no default configuration here.
        return None


def reason(error):
    return str(error).partition("): ")[2] or str(error)


def main(*chosen):
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    recipes = tiny.RECIPES | {recipe.__name__: recipe for recipe in others.RECIPES}
    groups, worst = {}, 0.0
    for kind in chosen or sorted(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES):
        if kind not in recipes:
            refusal = refusal_by_configuration(kind)
            group = f"Refused: {refusal}" if refusal else "Not tried"
        else:
            with TemporaryDirectory() as scratch:
                try:
                    worst = max(
                        worst, largest_difference(tiny.save(Path(scratch, kind), recipes[kind]))
                    )
                    group = (
                        "Read, with geometry" if kind in tiny.NAMED else "Read, without geometry"
                    )
                except BlinkError as error:
                    if kind in tiny.NAMED:
                        raise
                    group = f"Refused: {reason(error)}"
        groups.setdefault(group, []).append(f"`{kind}`")
    print(
        f"transformers {transformers.__version__}. V is within {worst:.0e} of eager attention's.\n"
    )
    print("| outcome | count | model types |\n|---|---|---|")
    for group in sorted(groups, key=lambda group: (group == "Not tried", group)):
        print(f"| {group} | {len(groups[group])} | {', '.join(groups[group])} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
