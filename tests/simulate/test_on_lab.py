"""The simulator against real Kubernetes. `pytest -s` prints the table."""

import pytest

from tests.lab.real_cluster import RealCluster
from tests.simulate.comparison import HPA_PERIOD, PROXY_DELAY, PodWatch, compare, differences
from tests.simulate.lab_cases import CASES, MAX_PODS
from tests.simulate.lab_metrics import metrics_api

ROUNDS = 3
"""A busy machine can hold a kubelet up for seconds, so cases that disagree run again, without the others."""
OVERLOADED = 2
"""Runnable processes for each core."""


@pytest.fixture(scope="module")
def trials(running_lab, tmp_path_factory):
    flags = [f"--horizontal-pod-autoscaler-sync-period={HPA_PERIOD}s"]
    cluster = RealCluster(max_pods=MAX_PODS, proxy_delay=f"{PROXY_DELAY}s", controller_flags=flags)
    found, cases = {}, CASES
    with running_lab(cluster) as lab, PodWatch(lab) as watch, metrics_api(lab, watch.pods_in) as cpu:
        for number in range(1, ROUNDS + 1):
            played = compare(cases, lab, watch, cpu, tmp_path_factory.mktemp("cases"))
            for trial in played:
                found[trial.case.name] = trial
                print(f"\nround {number}, {trial.case.name}, {trial.pace}, load {trial.load:.1f} a core", end="")
                print(f"\n  lab       {trial.real}\n  simulator {trial.simulated}", end="")
            again = [trial for trial in played if differences(trial.real, trial.simulated)]
            if not (cases := [trial.case for trial in again]):
                break
            for trial in again:
                lab.delete_namespace(trial.namespace)
    return found


@pytest.mark.parametrize("name", [case.name for case in CASES])
def test_the_simulator_ends_as_the_lab_does(trials, name):
    trial = trials[name]
    found, ends = differences(trial.real, trial.simulated), f"lab: {trial.real}\nsimulator: {trial.simulated}"
    if found == ["seconds"] and trial.load > OVERLOADED:
        pytest.skip(f"all else agrees, but a machine with a load of {trial.load:.1f} a core can't be timed\n{ends}")
    assert not found, ends


def test_the_cases_show_every_outcome_and_both_kept_and_lost_requests(trials):
    assert {trial.real.outcome for trial in trials.values()} == {"settled", "stalled", "looping"}
    assert {trial.real.lost for trial in trials.values()} == {True, False}
