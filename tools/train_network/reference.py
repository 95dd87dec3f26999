"""Write PyTorch's outputs for seeded inputs, which the tests in tests/models compare with.

Usage: reference.py WEIGHT_DIRECTORY OUTPUT_FILE
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from regressor import CROP_COUNT, BoxRegressor
from rendering import compute_color_bins, compute_histograms, create_crop_inputs, create_input
from siamese import SiameseNetwork
from weights import load_weights

torch.set_grad_enabled(False)
siamese = load_weights(SiameseNetwork(), Path(sys.argv[1], "siamese.npz")).eval()
regressor = load_weights(BoxRegressor(), Path(sys.argv[1], "box_regressor.npz")).eval()
rng = np.random.default_rng(0)
scene = cv2.resize(rng.integers(80, 176, (14, 14, 3), np.uint8), (128, 128)).transpose(2, 0, 1)
templates = np.stack([scene[:, 20:84, 40:104], scene[:, 22:86, 37:101]])
box_size = torch.tensor([[38.5, 27.25]]).repeat(2, 1)
yuv, window = torch.tensor(templates).float(), torch.tensor(scene[None]).float()
bins = compute_color_bins(yuv)
histograms = compute_histograms(bins, box_size)
outputs = siamese(
    create_input(yuv, bins, histograms).repeat(2, 1, 1, 1),
    create_input(window, compute_color_bins(window), histograms[:1]).repeat(2, 1, 1, 1),
    box_size,
)
pooled, _ = regressor(*create_crop_inputs(yuv[[0] + [1] * CROP_COUNT]))
np.savez_compressed(
    sys.argv[2],
    templates=templates,
    window=scene,
    box_size=box_size[0],
    outputs=outputs.permute(0, 2, 3, 1),  # of the whole window, and of its crop
    regression=pooled[0],  # of the second template against the first
)
