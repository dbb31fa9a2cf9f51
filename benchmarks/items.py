"""From real items to a report with SmolVLM-256M, beside a user's script that does its core.

python -m benchmarks.items ITEMS FOLDER [--samples 100] [--interventions]

With `--interventions` it instead runs both interventions and their placebos, in the same FOLDER.
"""

import argparse
import os
import sys
from pathlib import Path

import pandas as pd
import yaml

import blink
from benchmarks.measure import process_cost
from blink.shipped import ROOT

AGAIN = {"at": ["answer"], "text": "<end_of_utterance>\nUser:{pictures}\n"}
INTERVENTIONS = {
    "boost": {"boost": {"by": 1}},
    "boost-placebo": {"boost": {"by": 1, "placebo": True}},
    "again": {"look_again": AGAIN, "cue": "{prompt}<end_of_utterance>\nAssistant:"},
    "again-placebo": {"extends": "again", "look_again": {"placebo": True}},
}


def configuration(items: Path, samples: int, interventions: bool) -> dict:
    """The demo's model and prompts, with no model work that the script does not do too."""
    demo = yaml.safe_load((ROOT / "config/demo.yaml").read_bytes())
    plain = demo["models"]["smolvlm-256m"] | {"layers": list(range(20, 26))}
    models = {"plain": plain | {"opener": "The image shows", "reasoning_tokens": 64}}
    study = {"name": "items", "datasets": ["items"], "calibration": "find_label"}
    if interventions:
        models |= {name: {"extends": "plain", **own} for name, own in INTERVENTIONS.items()}
        study |= {"baseline": "plain", "same_words": False}
    return demo | {
        "study": study | {"models": list(models)},
        "models": models,
        "datasets": {
            "items": {"path": str(items), "samples": samples},
            "find_label": {"samples": 2},
        },
        "generation": {"batch_size": 50},
        "verify": {"samples": int(interventions)},
        **{stage: {"samples": 0} for stage in ("reliance", "blindfold")},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--interventions", action="store_true")
    parser.add_argument("--cores", default=str(os.cpu_count()))
    given = parser.parse_args()
    study = configuration(given.items.absolute(), given.samples, given.interventions)
    given.folder.mkdir(parents=True, exist_ok=True)
    (given.folder / "study.yaml").write_text(yaml.safe_dump(study))
    here = {"PYTHONPATH": f"{ROOT / 'src'}{os.pathsep}{ROOT}", "OMP_NUM_THREADS": given.cores}
    where = {"cwd": given.folder, "env": os.environ | here}
    run = [Path(sys.executable).with_name("blink"), "run", "study.yaml", "--cores", given.cores]
    print("blink: {:.0f} CPU-s, {:.0f} s".format(*process_cost(run, **where)), flush=True)
    ours = blink.open_study(given.folder / "results/items").features
    if given.interventions:
        for model, baseline in [(name, "plain") for name in INTERVENTIONS] + [
            (name, f"{name}-placebo") for name in ("boost", "again")
        ]:
            changes = blink.compare(ours.filter(ours["model"].is_in([model, baseline])), baseline)
            for measure in ("accuracy", "v_thinking_mean", "v_answer_mean", "length"):
                row = changes.filter(measure=measure).row(0, named=True)
                print(model, "−", baseline, "{measure}: {difference:+.3f}".format(**row), end=" ")
                print("[{ci_low:+.3f}, {ci_high:+.3f}]".format(**row))
        return
    script = [sys.executable, "-m", "benchmarks.script", "study.yaml"]
    print("the script: {:.0f} CPU-s, {:.0f} s".format(*process_cost(script, **where)))
    theirs = pd.read_csv(given.folder / "script.csv")
    # They draw other samples, so only their means can agree.
    for our_name, their_name in {"correct": "correct", "v_thinking_mean": "v"}.items():
        print(f"mean {our_name}: {ours[our_name].mean():.3f} and {theirs[their_name].mean():.3f}")


if __name__ == "__main__":
    main()
