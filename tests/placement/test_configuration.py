import pytest

from podwright.placement.configuration import ConfigurationError, parse_configuration
from podwright.placement.profile import Profile
from tests.placement.objects import fit, ledger_of, node, pod

CLUSTER = (node("busy"), node("idle"), pod("old", "busy", cpu="2", app="other"))


def profile_with(**fields):
    (profile,) = parse_configuration({"profiles": [fields]})
    return profile


def args(name, **values):
    return {"pluginConfig": [{"name": name, "args": values}]}


def test_a_configuration_that_changes_nothing_is_the_default():
    assert parse_configuration({"leaderElection": {"leaderElect": True}, "profiles": None}) == [Profile()]


def test_most_allocated_packs_where_the_default_spreads():
    packing = profile_with(**args("NodeResourcesFit", scoringStrategy={"type": "MostAllocated"}))
    assert fit(ledger_of(*CLUSTER), pod()).likely == ("idle",)
    assert fit(ledger_of(*CLUSTER, profile=packing), pod()).likely == ("busy",)


def test_a_star_turns_off_every_score_that_is_not_named_again():
    profile = profile_with(plugins={"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "TaintToleration"}]}})
    assert fit(ledger_of(*CLUSTER, profile=profile), pod(cpu="1")).scores == {"busy": 100, "idle": 100}


def test_a_pod_is_judged_only_by_the_profile_that_it_names():
    ledger = ledger_of(*CLUSTER, profile=parse_configuration({"profiles": [{"schedulerName": "batch"}]}))
    assert fit(ledger, pod(schedulerName="batch")).feasible
    assert "default-scheduler" in fit(ledger, pod()).reason


@pytest.mark.parametrize(
    ("tree", "mention"),
    [
        ({"extenders": [{"filterVerb": "filter"}]}, "extender"),
        ({"profiles": [{"plugins": {"permit": {"enabled": [{"name": "Coscheduling"}]}}}]}, "Coscheduling"),
        ({"profiles": [{"plugins": {"preFilter": {"disabled": [{"name": "NodePorts"}]}}}]}, "without its preFilter"),
    ],
)
def test_a_scheduler_that_is_not_modelled_gives_unknown(tree, mention):
    assert mention in fit(ledger_of(*CLUSTER, profile=parse_configuration(tree)), pod()).reason


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (args("NodeResourcesFit", scoringStrategy={"type": "Most"}), r"args\.scoringStrategy\.type: .*'Most'"),
        (args("NodeResourcesFit", scoringStratgy={}), r"pluginConfig\[0\]\.args: .*scoringStratgy"),
        (args("NodeResourcesFit", scoringStrategy={"type": "RequestedToCapacityRatio"}), "at least one point"),
        (args("PodTopologySpread", defaultConstraints=[{"topologyKey": "k"}]), "defaultingType: List"),
        ({"plugins": {"scores": {}}}, "'scores'"),
    ],
)
def test_a_mistake_is_reported_with_its_place(fields, message):
    with pytest.raises(ConfigurationError, match=message):
        profile_with(**fields)
