import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import posecore
from posecore import metrics
from tests.shared import shared


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_parity(dtype):
    case = np.load(shared("parity/metrics.npz"))
    pair = [torch.from_numpy(case[key]).to(dtype) for key in ("prediction", "target")]
    tolerance = 1e-9 if dtype == torch.float64 else 1e-3
    for name in ("mpjpe", "p_mpjpe", "n_mpjpe"):
        errors = 1000 * getattr(posecore.metrics, name)(*pair)
        np.testing.assert_allclose(errors, case[f"{name}_mm_per_frame"], atol=tolerance)
    assert 1000 * metrics.mpjve(*pair).mean() == pytest.approx(case["mpjve_mm"], abs=tolerance)
    for joints, suffix in ((slice(None), ""), (case["joints_14"], "_14")):
        some = [poses[:, joints] for poses in pair]
        assert metrics.pck(*some).mean() == pytest.approx(case[f"pck150{suffix}"], abs=tolerance)
        assert metrics.auc(*some).mean() == pytest.approx(case[f"auc{suffix}"], abs=tolerance)


@given(st.integers(0, 2**31), st.floats(0.1, 10))
def test_procrustes_removes_any_similarity_but_no_reflection(seed, scale):
    random = np.random.default_rng(seed)
    target = random.normal(size=(2, 3, 17, 3))
    moved = scale * target @ Rotation.from_rotvec(random.normal(size=3)).as_matrix() + random.normal(size=3)
    target, moved = torch.from_numpy(target), torch.from_numpy(moved)
    assert metrics.p_mpjpe(moved, target).shape == (2, 3)
    assert metrics.p_mpjpe(moved, target).max() < 1e-9
    assert metrics.p_mpjpe(-moved, target).min() > 0.1
    assert metrics.n_mpjpe(scale * target, target).max() < 1e-9


def test_a_collapsed_prediction_has_finite_errors():
    target = torch.rand(4, 17, 3)
    assert all(metric(0 * target, target).isfinite().all() for metric in (metrics.p_mpjpe, metrics.n_mpjpe))


def test_shapes_never_broadcast():
    with pytest.raises(ValueError, match="target"):
        metrics.mpjpe(torch.zeros(8, 1, 17, 3), torch.zeros(8, 17, 3))
