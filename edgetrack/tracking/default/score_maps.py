"""The views' confidence maps, for display."""

import cv2
import numpy as np

from edgetrack.core.array_types import Float32Array
from edgetrack.models.siamese import STRIDE
from edgetrack.tracking.algorithm import ConfidenceMap
from edgetrack.tracking.default.fitted import load_fitted_weights
from edgetrack.tracking.default.window import CELL_SIZE, MAP_SIZE, SearchWindow

VIEW_NAMES = "network", "gradient", "colour", "ferns"


def render_maps(window: SearchWindow, output: Float32Array) -> dict[str, ConfidenceMap]:
    """Every view's map from 0 to about 1, and their fused map, which has no motion prior.

    `output` is the network's.
    """
    rows, columns = np.indices(output.shape[:2]) + 0.5
    x, y = (
        np.clip(STRIDE / CELL_SIZE * position, 0, MAP_SIZE - 1).astype(int)
        for position in (columns + output[..., 1], rows + output[..., 2])
    )
    votes = np.bincount(
        (MAP_SIZE * y + x).ravel(), np.exp(output[..., 0].clip(max=20)).ravel(), MAP_SIZE**2
    )
    odds = cv2.GaussianBlur(votes.reshape(MAP_SIZE, MAP_SIZE), (5, 5), 0.9).astype(
        np.float32
    ) + np.float32(1e-6)
    weights = load_fitted_weights()["fusion"][0, : len(VIEW_NAMES)]
    logits = np.tensordot(weights, np.stack([np.log(odds), *window.maps]), 1)
    network = np.sqrt(odds / (odds.max() + np.float32(0.2)))
    fused = np.exp((logits - logits.max()) / 4) * network.max()
    named = zip((*VIEW_NAMES, "fused"), (network, *window.maps.copy(), fused), strict=True)
    return {name: ConfidenceMap(values, window.region) for name, values in named}
