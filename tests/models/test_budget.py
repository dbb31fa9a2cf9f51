from pathlib import Path

import pytest
import yaml

from benchmarks import budget


def test_every_gpu_rule_of_the_shipped_study_fits_a_24_gb_card():
    budgets = budget.shipped()
    # The sizes of the published checkpoints, which show that the shapes are right.
    weights = [needs["weights"] / 1e9 for needs in budgets.values()]
    assert weights == pytest.approx([4.3, 17.5, 20.6], abs=0.1)
    stated = yaml.safe_load((Path(__file__).parents[2] / "config/config.yaml").read_bytes())
    for name, needs in budgets.items():
        assert 0 <= stated["models"][name]["gpu_memory"] - budget.least_card(needs) < 0.5
        assert stated["models"][name]["gpu_memory"] < budget.CARD / 2**30
