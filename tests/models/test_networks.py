from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from edgetrack.kernels.colors import compute_color_bins
from edgetrack.models import box_regressor
from edgetrack.models.siamese import TEMPLATE_CENTER, WEIGHTS_PATH, SiameseNetwork
from edgetrack.tracking.default.color_view import compute_contrast

# Written by tools/train_network/reference.py, from PyTorch.
REFERENCE = dict(np.load(Path(__file__).with_name("samples") / "pytorch-reference.npz"))
BOX_SIZE = tuple(REFERENCE["box_size"].tolist())


def create_patch(yuv):
    yuv, bins = np.ascontiguousarray(yuv), np.empty(yuv.shape[1:], np.uint16)
    compute_color_bins(yuv, bins)
    return yuv, bins, compute_contrast(bins, TEMPLATE_CENTER, BOX_SIZE)


INITIAL, DYNAMIC = map(create_patch, REFERENCE["templates"])
WINDOW = *create_patch(REFERENCE["window"])[:2], INITIAL[2]


@pytest.mark.parametrize(("index", "cells"), [(0, np.s_[:, :]), (1, np.s_[4:12, 4:12])])
def test_whole_and_cropped_outputs_match_pytorch(index, cells):
    network = SiameseNetwork(BOX_SIZE, *INITIAL)
    network.set_dynamic_template(*DYNAMIC)
    output, _ = network.search(*WINDOW, is_cropped=bool(index))
    np.testing.assert_allclose(output, REFERENCE["outputs"][index][cells], atol=2e-3)


def test_box_regressor_matches_pytorch():
    network = box_regressor.get_network()
    output = network.run(DYNAMIC[0], network.encode_template(INITIAL[0]))
    np.testing.assert_allclose(output, REFERENCE["regression"], atol=2e-3)


def test_targets_and_threads_do_not_share_results():
    networks = [SiameseNetwork(BOX_SIZE, *patch) for patch in (INITIAL, DYNAMIC)]

    def search(network):
        return network.search(*WINDOW)[0].tobytes()

    expected = list(map(search, networks))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(search, networks * 20)) == expected * 20
    assert expected[0] != expected[1]


def test_weight_files_are_under_size_limit():
    assert WEIGHTS_PATH.stat().st_size + box_regressor.WEIGHTS_PATH.stat().st_size < 1.5e6
