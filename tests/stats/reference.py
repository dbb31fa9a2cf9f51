"""The probe as scikit-learn fits it."""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from blink.stats.probes import C_GRID


def grid_search(values, correct, fold):
    """`fold` is each item's inner fold, and -1 outside the training part."""
    training = fold >= 0
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)),
        {"logisticregression__alpha": [1 / c for c in C_GRID]},
        scoring="neg_log_loss",
        cv=PredefinedSplit(fold[training]),
    )
    return search.fit(values[training], correct[training])
