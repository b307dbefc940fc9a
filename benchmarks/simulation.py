"""Markets whose truth is known, and studies of them, for `calibration.py`."""

import warnings
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression, LogisticRegression

import distimp as di

HISTORY = 250  # dates before the first, for momentum
PRICE_FACTORS = ("log_price", "momentum_250", "momentum_20", "average_50")
SPLITTERS = {
    "k-fold": di.PurgedKFold(5),
    "walk-forward": di.WalkForward(5),
    "combinatorial": di.CombinatorialPurgedKFold(6, 2),
}


@dataclass(frozen=True)
class Case:
    """A market and a way of studying it. Factors named `real_` alone have a premium."""

    factors: str = "persistent"  # or "independent", "heavy tails", "prices", "static"
    horizon: int = 5
    dates: int = 250
    model: str = "forest"
    cv: str = "k-fold"
    n_real: int = 0
    strength: float = 3.5  # a real factor's premium, in standard errors
    n_factors: int = 12
    assets: int = 30
    method: str = "mda"
    scoring: str | None = None
    extra: str = ""  # "label_end", "weights" or "windows"

    @property
    def has_classes(self) -> bool:
        return self.scoring in ("log_loss", "accuracy", "auc")

    def run(self, seed: int) -> di.Result:
        """Draw a market and study it."""
        rng = np.random.default_rng([seed, zlib.crc32(repr(self).encode())])
        frame = market(self, rng)
        span = {"label_end": "end"} if "end" in frame else {"horizon": self.horizon}
        raw = self.factors == "heavy tails"  # ranks would hide them
        scoring = covariance if self.scoring == "callable" else self.scoring
        rolling = di.Windows(self.dates // 2, step=self.dates // 8)
        with warnings.catch_warnings(action="ignore"):
            return di.importance(
                di.Panel(
                    frame,
                    target="ret",
                    weight="size" if "size" in frame else None,
                    transform="none" if raw or self.assets == 1 else "rank",
                    **span,
                ),
                self._model(len(frame)),
                methods=[self.method],
                cv=SPLITTERS[self.cv],
                windows=rolling if self.extra == "windows" else None,
                groups=self._groups(frame),
                scoring=scoring or ("mse" if raw else None),
                weighting=di.Weighting(uniqueness=True) if "size" in frame else None,
                random_state=seed,
            )

    def _model(self, n_rows: int):
        if self.model == "linear":
            return LogisticRegression() if self.has_classes else LinearRegression()
        forest = di.ForestClassifier if self.has_classes else di.ForestRegressor
        tried = 0.1 if self.model == "greedy forest" else 1
        leaf = max(n_rows // 150, 10)
        return forest(
            n_estimators=20,
            max_features=tried,
            min_samples_leaf=leaf,
            max_depth=None,
            max_samples=None,
        )

    def _groups(self, frame: pd.DataFrame) -> dict[str, list[str]]:
        """Fours of useless factors, for the clustered methods."""
        noise = list(frame.filter(like="noise_"))
        return {noise[first]: noise[first : first + 4] for first in range(0, len(noise), 4)}


def covariance(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """A user's own score."""
    return np.mean((y_true - y_true.mean()) * (y_pred - y_pred.mean()))


def market(case: Case, rng: np.random.Generator) -> pd.DataFrame:
    """Each factor earns a random return on each date; a label sums the next `horizon` returns."""
    longest = 3 * case.horizon if case.extra == "label_end" else case.horizon
    shape = case.dates + longest, case.assets
    priced = PRICE_FACTORS if case.factors == "prices" else ()
    names = [f"real_{n}" for n in range(case.n_real)]
    names += [f"noise_{n}" for n in range(case.n_factors - case.n_real - len(priced))]
    rho = {"independent": 0.0, "static": 0.9999}.get(case.factors, 0.98)
    exposures = _autoregression(rng, (*shape, len(names)), rho)
    returns = _returns(case, rng, exposures)
    columns = dict(zip(names, exposures.transpose(2, 0, 1), strict=True))
    level = np.cumsum(np.vstack([rng.normal(size=(HISTORY + 1, case.assets)), returns]), axis=0)
    now = HISTORY + np.arange(case.dates)
    if priced:
        average = np.mean([level[now - lag] for lag in range(50)], axis=0)
        moves = level[now], level[now] - level[now - 250], level[now] - level[now - 20], average
        columns |= dict(zip(priced, moves, strict=True))
    date, asset = np.divmod(np.arange(case.dates * case.assets), case.assets)
    frame = pd.DataFrame(
        {"date": date, "asset": asset} | {n: x[date, asset] for n, x in columns.items()}
    )
    span = np.full(len(date), case.horizon)
    if case.extra == "label_end":
        span = np.where(rng.random(len(date)) < 0.05, longest, rng.integers(1, span + 1))
        frame["end"] = date + span
    if case.extra == "weights":
        frame["size"] = rng.lognormal(size=case.assets)[asset] * (1 + date / case.dates)
    label = level[HISTORY + date + span, asset] - level[HISTORY + date, asset]
    frame["ret"] = (label > 0).astype(int) if case.has_classes else label
    return frame if case.assets > 1 else frame.drop(columns="asset")


def _returns(case: Case, rng: np.random.Generator, exposures: np.ndarray) -> np.ndarray:
    n_dates, n_assets, n_factors = exposures.shape
    heavy = case.factors == "heavy tails"

    def draw(width: int) -> np.ndarray:
        size = n_dates, width
        return rng.standard_t(3, size) / np.sqrt(3) if heavy else rng.normal(size=size)

    # Without factor returns a forest's luck is spread most widely, which is its hardest case.
    spread = 0.0 if case.factors in ("prices", "static") else 0.1
    premium = case.strength * np.sqrt((spread**2 + 1 / n_assets) / case.dates)
    premium *= np.sqrt(case.horizon) if case.factors == "independent" else 1
    earned = spread * draw(n_factors) + premium * (np.arange(n_factors) < case.n_real)
    returns = np.einsum("daf,df->da", exposures, earned) + draw(n_assets)
    return returns * np.exp(0.4 * _autoregression(rng, (n_dates, 1), 0.97)) if heavy else returns


def _autoregression(rng: np.random.Generator, shape: tuple[int, ...], rho: float) -> np.ndarray:
    shocks = rng.normal(size=shape)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks, axis=0)
