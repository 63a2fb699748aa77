"""Write synthetic ad impressions to the path argument, or clicks.parquet: 0.2% are clicks."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROW_COUNT = 300_000
LATENT_STD = 1.5

rng = np.random.default_rng(0)
latent_score = rng.normal(0, LATENT_STD, ROW_COUNT)
base_rate = 0.002 / np.exp(LATENT_STD**2 / 2)


def simulate_model(noise_std):
    """Return calibrated probabilities, given `latent_score` plus Gaussian noise of `noise_std`."""
    shrinkage = LATENT_STD**2 / (LATENT_STD**2 + noise_std**2)
    observed_score = latent_score + rng.normal(0, noise_std, ROW_COUNT)
    log_lift = shrinkage * observed_score + shrinkage * noise_std**2 / 2
    return np.minimum(base_rate * np.exp(log_lift), 1)


clicks = {
    "site": rng.choice(["news", "games", "shopping"], ROW_COUNT, p=[0.5, 0.3, 0.2]),
    "old_model": simulate_model(noise_std=1.5),
    "new_model": simulate_model(noise_std=0.6),
    "click": (rng.random(ROW_COUNT) < base_rate * np.exp(latent_score)).astype(np.int32),
}
pq.write_table(pa.table(clicks), sys.argv[1] if len(sys.argv) > 1 else "clicks.parquet")
