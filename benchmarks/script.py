"""What a capable user would write in blink's place: `python -m benchmarks.script STUDY.yaml`.

It does a study's core for SmolVLM on one items file: batched `generate`, one eager pass for each
item, statsmodels and scikit-learn, and a figure. Like blink, it encodes each picture once and has
blink's matrix products. It borrows blink's prompts and grader, which cost next to nothing.
"""

import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
import torch
import yaml
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModelForImageTextToText, AutoProcessor

from blink import grade
from blink.data.dataset import open_dataset
from blink.data.pictures import load_picture
from blink.data.settings import DatasetSettings, PromptSettings
from blink.models.patches import replace_convolutions
from blink.models.tuning import use_onednn


class Enough(Exception):
    pass


def prepare(model, processor, row, pictures, opener, encoded):
    """The prompt's token ids, and its pictures' encoding."""
    turn = [{"type": "text", "text": row["texts"][0]}]
    for text in row["texts"][1:]:
        turn += [{"type": "image"}, {"type": "text", "text": text}]
    messages = [{"role": "user", "content": turn}]
    text = processor.apply_chat_template(messages, add_generation_prompt=True) + " " + opener
    images = [load_picture(pictures[key]) for key in row["pictures"]]
    inputs = processor(text=text, images=images, do_image_splitting=False, return_tensors="pt")
    if (key := tuple(row["pictures"])) not in encoded:
        pixels = inputs["pixel_values"], inputs["pixel_attention_mask"]
        output = model.model.get_image_features(*pixels, return_dict=True)
        encoded[key] = torch.stack(list(output.pooler_output))
    return inputs["input_ids"][0].tolist(), encoded[key]


def embed(model, ids, features):
    embedded = model.get_input_embeddings()(ids)
    embedded[ids == model.config.image_token_id] = torch.cat(features).flatten(0, 1)
    return embedded


def generate(model, tokenizer, sequences, features, most):
    """Each sequence's new tokens without the EOS, and their entropies."""
    batch = tokenizer.pad({"input_ids": sequences}, padding_side="left", return_tensors="pt")
    output = model.generate(
        inputs_embeds=embed(model, batch["input_ids"], features),
        attention_mask=batch["attention_mask"],
        **{"do_sample": True, "temperature": 0.7, "top_p": 0.8, "top_k": 20},
        **{"max_new_tokens": most, "output_logits": True, "return_dict_in_generate": True},
    )
    best = torch.stack([step.topk(20).values for step in output.logits], 1).softmax(-1)
    entropies = torch.special.entr(best).sum(-1) / np.log(2)
    ends = [model.generation_config.eos_token_id, tokenizer.pad_token_id]
    lengths = (torch.isin(output.sequences, torch.tensor(np.hstack(ends))).cumsum(1) == 0).sum(1)
    rows = zip(output.sequences.tolist(), entropies.tolist(), lengths, strict=True)
    return [(tokens[:length], bits[:length]) for tokens, bits, length in rows]


def attention(model, ids, features, layers):
    """V at every token, from one eager pass that stops after the last of `layers`."""
    ids, masses = torch.tensor([ids]), []

    def read(module, _, output):
        masses.append(output[1][0, :, :, ids[0] == model.config.image_token_id].sum(-1).mean(0))
        if len(masses) == len(layers):
            raise Enough

    decoder = model.get_decoder()
    hooks = [decoder.layers[layer].self_attn.register_forward_hook(read) for layer in layers]
    try:
        decoder(inputs_embeds=embed(model, ids, [features]), use_cache=False)
    except Enough:
        for hook in hooks:
            hook.remove()
    return torch.stack(masses).mean(0).numpy()


def signals(model, processor, rows, prompts, features, entry):
    tokenizer = processor.tokenizer
    model.set_attn_implementation({"text_config": "sdpa"})
    thoughts = generate(model, tokenizer, prompts, features, entry["reasoning_tokens"])
    cues = [entry["cue"].replace("{prompt}", "".join(row["texts"]).strip()) for row in rows]
    cued = [
        prompt + thought + tokenizer.encode(cue, add_special_tokens=False)
        for prompt, (thought, _), cue in zip(prompts, thoughts, cues, strict=True)
    ]
    answers = generate(model, tokenizer, cued, features, entry["answer_tokens"])
    model.set_attn_implementation({"text_config": "eager"})
    for n, (row, (answer, bits)) in enumerate(zip(rows, answers, strict=True)):
        v = attention(model, cued[n] + answer, features[n], entry["layers"])[len(prompts[n]) - 1 :]
        verdict = grade(tokenizer.decode(answer), row["answer"], row["choices"] or None)
        yield {
            "correct": int(verdict.correct),
            "entropy": np.mean(thoughts[n][1] + bits),
            "v": v[: len(thoughts[n][0]) + 1].mean(),
            "v_answer": v[-1],
            "length": len(v),
        }


def report(table):
    scaled = (table - table.mean()) / table.std()
    scaled["correct"] = table["correct"]
    fit = smf.logit("correct ~ entropy * v + length", scaled).fit(disp=False)
    probe = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss"))
    probed = table[["entropy", "v", "v_answer"]], table["correct"]
    auc = cross_val_score(probe, *probed, scoring="roc_auc", cv=10).mean()
    table.boxplot(["entropy", "v"], by="correct")
    plt.savefig("script.png")
    Path("script.html").write_text(f"{fit.summary().as_html()}AUC {auc:.2f}<img src=script.png>")
    table.to_csv("script.csv")


@torch.inference_mode()
def main(file):
    study = yaml.safe_load(Path(file).read_bytes())
    (name,), (dataset,) = study["study"]["models"], study["study"]["datasets"]
    entry, size = study["models"][name], study["generation"]["batch_size"]
    processor = AutoProcessor.from_pretrained(entry["checkpoint"])
    model = AutoModelForImageTextToText.from_pretrained(entry["checkpoint"], dtype=torch.float32)
    use_onednn(model)
    replace_convolutions(model)
    with open_dataset(dataset, DatasetSettings(**study["datasets"][dataset])) as items:
        rows = list(items.rows(PromptSettings(**study["prompts"])))
        pictures = {picture.key: Path(picture.path) for picture in items.pictures.values()}
        began, encoded = time.process_time(), {}
        ready = [
            (r, *prepare(model, processor, r, pictures, entry["opener"], encoded)) for r in rows
        ]
    print(f"Encoding the pictures took {time.process_time() - began:.0f} CPU-s.")
    ready.sort(key=lambda item: len(item[1]))  # Less padding.
    found = []
    for start in range(0, len(ready), size):
        batch = map(list, zip(*ready[start : start + size], strict=True))
        found += signals(model, processor, *batch, entry)
    report(pd.DataFrame(found))


if __name__ == "__main__":
    main(sys.argv[1])
