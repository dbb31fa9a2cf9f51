import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep

from blink.cli import main
from blink.generation.schema import POSITIONS
from blink.stats import counts, decay, discrimination
from blink.stats.analysis import compute_tables
from blink.stats.csv import read_csv
from blink.stats.features import tidy
from blink.stats.folder import analyze
from blink.stats.names import TABLES
from blink.stats.probes import LADDER, split_probes
from blink.stats.study import Study
from blink.stats.transfer import probes
from tests.stats.planted import QUICK, World, with_every_signal

RNG = np.random.default_rng(0)
A, B = (with_every_signal(World().frame(RNG, 150, dataset=name), RNG) for name in "ab")


def study(frame):
    return Study.of(tidy(frame), QUICK)


def only(frame, **labels):
    return frame.filter(**labels).row(by_predicate=pl.lit(True), named=True)


@pytest.fixture(scope="module")
def tables():
    return compute_tables(tidy(pl.concat([A, B])), QUICK)


def test_each_table_keeps_the_sign_that_the_paper_gives_it(tables):
    for name, labels, column, sign in [
        ("entropy", {"span": "full"}, "h_full", 1),
        ("trajectory", {"position": "mid"}, "v_mid", -1),
    ]:
        right, wrong = (A.filter(correct=kind)[column].to_numpy() for kind in (True, False))
        row = only(tables[name], dataset="a", **labels)
        d = stats.ttest_ind(right, wrong).statistic * np.sqrt(1 / len(right) + 1 / len(wrong))
        assert row["d"] == pytest.approx(sign * d)
        assert row["p"] == pytest.approx(stats.ttest_ind(right, wrong, equal_var=False).pvalue)
        assert row["incorrect_low"] < wrong.mean() < row["incorrect_high"]
        q = stats.false_discovery_control(tables[name]["p_robust"])
        assert tables[name]["q"].to_list() == pytest.approx(q)


def test_transfer_scores_the_sources_probes_on_the_target(tables):
    target = tidy(B).select(LADDER["full"]).to_numpy()
    logits = split_probes(study(A).cells[0], "full").logits(target)
    aucs = np.array([roc_auc_score(B["correct"], split) for split in logits])
    entropy = roc_auc_score(B["correct"], -B["h_full"])
    row = only(tables["transfer"], train="a", test="b", probe="full")
    assert (row["auc"], row["auc_sd"]) == pytest.approx((aucs.mean(), aucs.std(ddof=1)))
    assert row["delta_auc"] == pytest.approx(aucs.mean() - entropy)
    assert row["auc_wins"] == (aucs > entropy).sum()
    assert row["delta_auc_low"] < row["delta_auc"] < row["delta_auc_high"]
    curve = only(tables["risk_coverage"], train="a", test="b", probe="entropy", coverage=0.5)
    assert curve["risk"] == pytest.approx(1 - B.sort("h_full")["correct"][:75].mean())
    signs = only(tables["coefficient_signs"], probe="entropy")
    assert (signs["negative"], signs["fits"]) == (6, 6)


def test_two_data_sets_differ_by_the_difference_of_their_effects(tables):
    a, b = (only(tables["trajectory"], dataset=name, position="mid") for name in "ab")
    row = only(tables["trajectory_differences"], position="mid")
    assert row["difference"] == pytest.approx(a["d"] - b["d"])
    widths = [each["ci_high"] - each["ci_low"] for each in (row, a, b)]
    assert widths[0] ** 2 == pytest.approx(widths[1] ** 2 + widths[2] ** 2)


def test_a_signal_between_the_seven_points_is_credited_to_the_dense_trajectory():
    planted = A.with_columns(v_dense_03=pl.col("v_dense_03") + 0.2 * pl.col("correct"))
    row = only(probes(study(planted)), probe="dense")
    assert row["baseline"] == "seven_points"
    assert row["delta_auc_low"] > 0


def test_useless_features_rarely_differ_out_of_fold():
    rng, useless = np.random.default_rng(1), World(0.4, 0, 0, 0, 0)
    features = pl.concat(useless.frame(rng, 60, model=str(i)) for i in range(25))
    noise = {name: rng.random(features.height) for name in ("h_ans", "h_max", "margin")}
    features = features["model", "correct", "h_full"].with_columns(**noise)
    p = probes(Study.of(tidy(features), QUICK.model_copy(update={"splits": 10})))["p_robust"]
    assert p.count() == 75
    assert (p < 0.1).mean() <= 0.15


def test_quadrants_match_a_count(tables):
    h_cut, v_cut = (A[name].quantile(0.2, "linear") for name in ("h_full", "v_thinking_auc"))
    confident = A.filter(pl.col("h_full") <= h_cut)
    blind = confident["v_thinking_auc"] <= v_cut
    q1, q2 = (~confident["correct"].filter(inside) for inside in (~blind, blind))
    row = only(tables["quadrants"], dataset="a")
    assert (row["q1_n"], row["q2_n"]) == (len(q1), len(q2))
    assert row["gap"] == pytest.approx(q2.mean() - q1.mean())
    newcombe = confint_proportions_2indep(q2.sum(), len(q2), q1.sum(), len(q1), method="newcomb")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(newcombe, abs=0.03)


@pytest.mark.parametrize(
    ("d", "p_start", "p_auc", "expected"),
    [  # Table 3's rows for GLM on MMMU-Pro and on MathVista, and Qwen-8B on MMMU-Pro
        ([-0.032, -0.49, -0.352, -0.401, -0.289, -0.214, -0.11, -0.514], 0.83, 1e-4, "sustained"),
        ([0.389, -0.132, 0.061, -0.096, 0.001, 0.038, -0.172, 0.007], 0.037, 0.96, "crossover"),
        ([-0.034, -0.375, -0.403, -0.418, -0.323, -0.299, -0.368, -0.313], 0.83, 0.02, "moderate"),
    ],
)
def test_the_pattern_rule_gives_the_papers_labels(d, p_start, p_auc, expected):
    effects = dict(zip((*POSITIONS, "thinking_auc"), d, strict=True))
    p = {"start": p_start, "thinking_auc": p_auc}
    assert discrimination.pattern(effects, p, 0.05) == expected


def test_counts_decay_and_truncation_by_hand():
    cell = study(
        pl.DataFrame(
            {
                "termination": ["normal_stop"] * 4 + ["max_tokens", "max_tokens_loop", None],
                "correct": [True, True, True, False, True, False, None],
                "parsed": [True, True, True, False, True, False, None],
                "h_full": [0.2, 0.3, 0.4, 0.9, 0.5, 0.1, None],
                "v_start": [0.4, 0.2, 0.1, 0.1, 9, 9, None],
                "v_ans_end": [0.1, 0.0, 0.0, 0.1, 9, 9, None],
                "a_bbox_start": [0.2, 0.1] + [None] * 5,
                "a_bbox_ans_end": [0.1, 0.0] + [None] * 5,
            }
        )
    )

    def values(make, *names):
        return make(cell).select(names).row(0)

    assert values(counts.termination, "total", "normal_stop", "max_tokens", "skipped") == (
        7,
        4,
        1,
        1,
    )
    assert values(counts.counts, "n", "correct", "unparsed", "with_boxes") == (4, 3, 1, 2)
    assert values(decay.decay, "delta", "percent", "positive") == pytest.approx((0.15, 75, 3))
    assert values(decay.evidence_decay, "n", "percent", "delta_rvar") == pytest.approx(
        (2, 200 / 3, -0.5)
    )
    assert values(counts.truncation, "accuracy", "accuracy_all") == (0.75, 0.5)
    assert values(counts.truncation, "risk", "risk_all") == pytest.approx((1 / 4, 2 / 5))


def test_hopeless_cells_give_reasons_and_change_no_other_cell(tables):
    lean = A["model", "id", "correct", "h_full", "v_thinking_auc", "length"]
    hopeless = {
        "one class": lean.with_columns(correct=True),
        "too few items": lean.sort("correct").gather_every(30),
        "constant feature": lean.with_columns(h_full=0.1),
        "separation": lean.with_columns(correct=pl.col("h_full") < 0.5),
        "collinear": lean.with_columns(length=pl.col("h_full") * 100),
        "no run stopped normally": lean.with_columns(termination=pl.lit("max_tokens")),
    }
    cells = [frame.with_columns(dataset=pl.lit(name)) for name, frame in hopeless.items()]
    features = pl.concat([A, B, *cells], how="diagonal")
    found = compute_tables(
        tidy(features.with_columns(pl.col("termination").fill_null("normal_stop"))), QUICK
    )
    for name in hopeless:
        row = only(found["interaction"], dataset=name)
        assert name in row["reason"]
        assert row["beta_ev"] is None
    for name in ("entropy", "decay", "interaction", "probes", "transfer", "sign_flip"):
        named = [
            c for c in ("dataset", "train", "test", "dataset_a", "dataset_b") if c in found[name]
        ]
        kept = found[name].filter(pl.col(column).is_in(["a", "b"]) for column in named)
        assert kept.drop("q", strict=False).rows() == tables[name].drop("q", strict=False).rows()


def test_tables_are_byte_identical_for_any_order_and_format(tmp_path):
    features = pl.concat([A, B])["dataset", "correct", "h_full", "v_thinking_auc", "length"]
    features.write_parquet(tmp_path / "features.parquet")
    features.sample(fraction=1, shuffle=True, seed=1).write_csv(tmp_path / "features.csv")
    analyze(tmp_path / "features.parquet", QUICK, tmp_path / "one")
    command = ["analyze", str(tmp_path / "features.csv"), "--out", str(tmp_path / "two")]
    assert main([*command, "--resamples", "200", "--splits", "3"]) == 0
    for name in TABLES:
        one, two = (tmp_path / run / "tables" / f"{name}.csv" for run in ("one", "two"))
        assert one.read_bytes() == two.read_bytes()
    assert read_csv(tmp_path / "two/tables/interaction.csv")["ci_low"].null_count() == 0


def test_missing_columns_and_a_single_data_set_say_why():
    found = compute_tables(tidy(A["correct", "h_full"]), QUICK)
    assert only(found["entropy"], span="full")["d"] < 0
    assert found["decay"]["reason"].item() == "the features have no column v_start, v_ans_end"
    assert found["termination"]["normal_stop"].item() is None
    assert "no column termination" in found["truncation"]["reason"].item()
    assert "two data sets" in found["transfer"]["reason"].item()
    empty = [name for name, frame in found.items() if not frame.height]
    assert empty == ["comparison", "flips", "training"]


def test_a_bad_option_is_named(capsys):
    assert main(["analyze", "features.csv", "--out", "out", "--veto-rate", "5"]) == 1
    assert "--veto-rate" in capsys.readouterr().err
