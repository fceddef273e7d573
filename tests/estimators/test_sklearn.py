from sklearn.utils.estimator_checks import parametrize_with_checks

import nica_mne as nica
from nica_mne.estimators.linear_ica import METHODS


def expected_failures(estimator):
    checks = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")
    uses_time = isinstance(estimator, nica.HMMNICA | nica.IIA | nica.DeltaSNICA)
    return dict.fromkeys(checks if uses_time else (), "Outputs depend on neighbouring samples.")


@parametrize_with_checks(
    [
        *(cls() for cls in (nica.TCL, nica.PCL, nica.HMMNICA, nica.GCL, nica.IVAE, nica.IIA)),
        nica.DeltaSNICA(max_steps=2),
        *(nica.LinearICA(method=m) for m in METHODS),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)
