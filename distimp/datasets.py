"""Generated data whose truth is known."""

import numpy as np
import pandas as pd

from distimp.errors import require_count


def make_factors(
    n_dates: int = 120,
    n_assets: int = 200,
    *,
    n_noise: int = 8,
    horizon: int = 1,
    random_state: int = 0,
) -> pd.DataFrame:
    """A panel in which three signals drive returns, each seen through a different number of copies.

    `value_1` to `value_6` are near copies of the strongest signal, `momentum_1` to `momentum_3`
    of the second, and `quality` alone shows the weakest. The `noise_` columns predict nothing.
    Factors are persistent, and some assets list late or delist early.

    Parameters
    ----------
    n_dates, n_assets, n_noise : int
        Business days, assets and noise columns.
    horizon : int
        The label `ret` sums this many following dates' returns.
    random_state : int
        Fixes the panel.

    Returns
    -------
    DataFrame
        `date`, `asset`, the factors and `ret`, which is missing on the last `horizon` dates.

    Examples
    --------
    >>> make_factors(n_noise=1).columns[-4:].tolist()
    ['momentum_3', 'quality', 'noise_1', 'ret']
    """
    require_count("horizon", horizon, 1)
    rng = np.random.default_rng(random_state)
    shape = n_dates, n_assets
    value, momentum, quality = (_persistent(rng, shape) for _ in range(3))
    columns = {
        **{f"value_{i}": value + 0.15 * rng.normal(size=shape) for i in range(1, 7)},
        **{f"momentum_{i}": momentum + 0.15 * rng.normal(size=shape) for i in range(1, 4)},
        "quality": quality,
        **{f"noise_{i}": _persistent(rng, shape) for i in range(1, n_noise + 1)},
    }
    following = 0.02 * (0.12 * value + 0.1 * momentum + 0.08 * quality + rng.normal(size=shape))
    columns["ret"] = (
        pd.DataFrame(following).rolling(horizon).sum().shift(1 - horizon).to_numpy(copy=True)
    )
    columns["ret"][-horizon:] = np.nan
    listing, delisting = (rng.uniform(-4, 0.4, (2, n_assets)) * n_dates).round()
    position = np.arange(n_dates)[:, None]
    date, asset = np.nonzero((position >= listing) & (position < n_dates - delisting))
    keys = {
        "date": pd.bdate_range("2020-01-01", periods=n_dates)[date],
        "asset": np.array([f"{number:06d}.SZ" for number in range(1, n_assets + 1)])[asset],
    }
    return pd.DataFrame(keys | {name: values[date, asset] for name, values in columns.items()})


def make_redundant(n_rows: int = 4000, *, random_state: int = 0) -> pd.DataFrame:
    """Twelve features of independent rows: three informative, three redundant and six noise.

    The class `y` is 1 where 1.2 `I_1` + 0.9 `I_2` - 0.7 `I_3` + standard normal noise is above
    0. `R_1` and `R_2` are noisy copies of `I_1`, and `R_3` of `I_2`; `N_1` to `N_6` are noise.

    Parameters
    ----------
    n_rows : int
        Rows, each on a whole-number date of its own; use `horizon=0`.
    random_state : int
        Fixes the data.

    Returns
    -------
    DataFrame
        `date`, the features and `y`.

    Examples
    --------
    >>> make_redundant().shape
    (4000, 14)
    """
    rng = np.random.default_rng(random_state)
    informative = rng.normal(size=(3, n_rows))
    redundant = informative[[0, 0, 1]] + rng.normal(0, [[0.15], [0.25], [0.15]], (3, n_rows))
    families = {"I": informative, "R": redundant, "N": rng.normal(size=(6, n_rows))}
    features = {
        f"{letter}_{number}": values
        for letter, family in families.items()
        for number, values in enumerate(family, 1)
    }
    y = [1.2, 0.9, -0.7] @ informative + rng.normal(size=n_rows) > 0
    return pd.DataFrame({"date": np.arange(n_rows), **features, "y": y.astype(int)})


def _persistent(rng: np.random.Generator, shape: tuple[int, int], rho: float = 0.9) -> np.ndarray:
    values = rng.normal(size=shape)
    for date in range(1, shape[0]):
        values[date] = rho * values[date - 1] + np.sqrt(1 - rho**2) * values[date]
    return values
