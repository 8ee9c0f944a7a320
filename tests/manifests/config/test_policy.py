import json
import textwrap
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from podwright.cli.group import podwright
from podwright.manifests.config.policy import load_policy, parse_policy
from podwright.model.descheduling import arguments
from podwright.model.descheduling.durations import parse_duration
from podwright.model.descheduling.selector_syntax import parse_selector
from podwright.model.errors import InputError
from tests.rebalance.clusters import policy, policy_tree

CORPUS = sorted((Path(__file__).parents[4] / "shared" / "corpus").glob("*descheduler/*/examples/*.y*ml"))
V1 = "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\n"
V2 = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
OLD = f"""{V1}nodeSelector: pool in (a,b)
evictLocalStoragePods: true
maxNoOfPodsToEvictPerNode: 3
strategies:
  "RemoveDuplicates":
    enabled: true
  RemoveFailedPods:
    enabled: false
  LowNodeUtilization:
    enabled: true
    params:
      nodeFit: true
      thresholdPriority: 10
      namespaces: {{exclude: ["y", "1e3"]}}
      nodeResourceUtilizationThresholds:
        thresholds: {{"cpu": 35, memory: 35.5}}
        targetThresholds: {{cpu: 70, memory: 70}}
  PodLifeTime:
    enabled: true
    params:
      maxPodLifeTimeSeconds: 60
      podLifeTime: {{podStatusPhases: [Pending], states: [PodInitializing]}}
  RemovePodsViolatingTopologySpreadConstraint:
    enabled: true
    params: {{includeSoftConstraints: true}}
"""
LOW = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}


def config_map(text):
    head = "kind: ServiceAccount\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: p, uid: x}\n"
    return f"{head}data:\n  other: kept\n  policy.yaml: |\n{textwrap.indent(text, '    ')}"


def convert(text):
    return CliRunner().invoke(podwright, ["convert", "-"], input=text, catch_exceptions=False)


def test_each_enabled_strategy_of_v1alpha1_becomes_a_profile():
    loaded = parse_policy(OLD)
    _, low, life, spread = loaded.profiles
    assert (loaded.node_selector, loaded.max_no_of_pods_to_evict_per_node) == ("pool in (a,b)", 3)
    assert (low.name, low.evictor.node_fit, low.evictor.priority_threshold.value) == (
        "strategy-LowNodeUtilization-profile",
        True,
        10,
    )
    assert "PodsWithLocalStorage" not in low.evictor.protections
    assert low.strategies[0].thresholds == {"cpu": 35, "memory": 35.5}
    assert low.strategies[0].evictable_namespaces.exclude == ("y", "1e3")
    assert life.strategies == (
        arguments.PodLifeTime(max_pod_life_time_seconds=60, states=("Pending", "PodInitializing")),
    )
    assert spread.strategies[0].constraints == ("DoNotSchedule", "ScheduleAnyway")


@pytest.mark.parametrize("wrap", [str, config_map])
def test_a_converted_policy_is_v1alpha2_and_loads_to_the_same_thing(wrap):
    converted = convert(wrap(OLD)).stdout
    assert "v1alpha1" not in converted
    assert parse_policy(converted) == parse_policy(OLD)


def test_a_converted_config_map_keeps_its_name_and_its_other_keys():
    converted = yaml.safe_load(convert(config_map(OLD)).stdout)
    assert (converted["kind"], converted["metadata"], converted["data"]["other"]) == (
        "ConfigMap",
        {"name": "p"},
        "kept",
    )


@pytest.mark.skipif(not CORPUS, reason="the corpus of other people's policies is not here")
def test_every_published_policy_loads_without_a_warning_and_converts():
    for path in CORPUS:
        loaded = load_policy(str(path), warn=pytest.fail)
        assert any(profile.strategies for profile in loaded.profiles), path
        assert parse_policy(convert(path.read_text()).stdout) == loaded, path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            V2 + "maxNoOfPodsToEvictPerNod: 1",
            "p:3: unknown key maxNoOfPodsToEvictPerNod; did you mean maxNoOfPodsToEvictPerNode?",
        ),
        (V2 + "profiles:\n- plugin: {}", "p:4: unknown key plugin; did you mean plugins?"),
        (V2 + "strategies: {}", "p:3: strategies has no effect in v1alpha2"),
        (
            V1 + "strategies:\n  RemoveDuplicate: {}",
            "p:4: unknown strategy RemoveDuplicate; did you mean RemoveDuplicates?",
        ),
        (V1 + "strategies:\n  RemoveDuplicates:\n    Enabled: true", "p:5: unknown key Enabled; did you mean enabled?"),
        (OLD.replace('"cpu": 35', "cpu: 135"), "p:18: LowNodeUtilization: thresholds.cpu: 135 is not a percentage"),
        (config_map(V2 + "profile: []"), "p:11: unknown key profile; did you mean profiles?"),
        (json.dumps(policy_tree({"HighNodeUtilization": {"thresholds": {"memroy": 5}}})), "did you mean memory?"),
    ],
)
def test_a_mistake_that_upstream_starts_with_is_an_error_or_when_lenient_a_warning(text, message):
    with pytest.raises(InputError) as caught:
        parse_policy(text, "p")
    assert message in str(caught.value)
    warnings = []
    parse_policy(text, "p", lenient=True, warn=warnings.append)
    assert message in warnings[0]


def test_leniently_a_v1alpha1_strategy_with_bad_parameters_is_skipped_and_the_rest_are_kept():
    assert len(parse_policy(OLD.replace('"cpu": 35', "cpu: 135"), lenient=True).profiles) == 3


def with_plugins(plugins):
    return V2 + f"profiles:\n- pluginConfig: [{{name: RemoveDuplicates}}]\n  plugins: {plugins}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no DeschedulerPolicy found"),
        ("- a\n- 3", "no DeschedulerPolicy found"),
        ("profiles: []", "apiVersion is missing"),
        (V2.replace("v1alpha2", "v1beta1"), "unknown apiVersion"),
        (V2 + "profiles: 3", "p:3: profiles: expected a list, found a whole number"),
        (V2 + "maxNoOfPodsToEvictTotal: -1", "p:3: maxNoOfPodsToEvictTotal"),
        (V2 + "nodeSelector: a=b=c", "is not a label selector"),
        (V2 + "metricsProviders: [{source: Prometheus}]", "prometheus.url is missing"),
        (V1 + "strategies: {RemoveDuplicates: [1]}", "expected a mapping"),
        (V2 + "profiles: [{pluginConfig: [{name: RemoveDupes}]}]", "did you mean RemoveDuplicates?"),
        (with_plugins("{deschedule: {enabled: [RemoveDuplicates]}}"), "p:5: RemoveDuplicates belongs under balance"),
        (with_plugins("{deschedule: {enabled: [PodLifeTime]}}"), "has no entry in pluginConfig"),
        (config_map("kind: DeschedulerPolicy\nprofiles: [\n"), "p:11: not valid YAML"),
    ],
)
def test_a_policy_that_upstream_refuses_is_an_error_even_when_lenient(text, message):
    with pytest.raises(InputError) as caught:
        parse_policy(text, "p", lenient=True)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("RemoveDuplicates", {"excludeOwnerKind": []}, "did you mean excludeOwnerKinds?"),
        ("RemoveDuplicates", {"namespaces": {"include": ["a"], "exclude": ["b"]}}, "not both"),
        ("LowNodeUtilization", {}, "at least one resource"),
        ("LowNodeUtilization", LOW | {"thresholds": {"cpu": 60}}, "above its target"),
        ("LowNodeUtilization", LOW | {"thresholds": {"pods": 5}}, "the same resources"),
        ("LowNodeUtilization", LOW | {"evictableNamespaces": {"include": ["a"]}}, "only be excluded"),
        ("LowNodeUtilization", LOW | {"metricsUtilization": {"source": "Prometheus"}}, "query is missing"),
        ("PodLifeTime", {}, "it needs maxPodLifeTimeSeconds"),
        ("PodLifeTime", {"states": ["Runing"]}, "did you mean Running?"),
        ("PodLifeTime", {"conditions": [{}]}, "the entry is empty"),
        ("RemovePodsHavingTooManyRestarts", {}, "at least 1"),
        ("RemovePodsViolatingNodeAffinity", {}, "nodeAffinityType"),
        ("RemovePodsViolatingNodeTaints", {"includedTaints": ["a"], "excludedTaints": ["b"]}, "not both"),
        ("RemoveFailedPods", {"labelSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "needs values"),
        ("DefaultEvictor", {"minPodAge": "1d"}, "is not a duration"),
        ("DefaultEvictor", {"priorityThreshold": {"name": "a", "value": 1}}, "not both"),
        ("DefaultEvictor", {"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithPVC"]}}, "combined"),
        ("DefaultEvictor", {"podProtections": {"defaultDisabled": ["DaemonSets"]}}, "did you mean DaemonSetPods?"),
    ],
)
def test_bad_arguments_are_errors_even_when_lenient(name, args, message):
    tree = policy_tree({}, args) if name == "DefaultEvictor" else policy_tree({name: args})
    with pytest.raises(InputError) as caught:
        parse_policy(json.dumps(tree), lenient=True)
    assert message in str(caught.value)


def test_convert_ends_with_one_message_on_bad_input():
    result = convert(V2 + "profile: []")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr == "podwright: <stdin>:3: unknown key profile; did you mean profiles?\n"


def test_in_v1alpha1_a_cap_of_zero_for_each_node_is_no_cap_and_that_is_said():
    warnings = []
    assert (
        parse_policy(V1 + "maxNoOfPodsToEvictPerNode: 0", warn=warnings.append).max_no_of_pods_to_evict_per_node is None
    )
    assert "no limit" in warnings[0]


def test_the_old_flags_count_only_where_the_policy_is_silent():
    flags = {"node_selector": "a=b", "max_pods_to_evict_per_node": 9, "evict_local_storage_pods": True}
    silent = policy({}).with_flags(**flags)
    assert (silent.node_selector, silent.max_no_of_pods_to_evict_per_node) == ("a=b", 9)
    assert "PodsWithLocalStorage" not in silent.profiles[0].evictor.protections
    explicit = policy({}, {"evictLocalStoragePods": False}, nodeSelector="c", maxNoOfPodsToEvictPerNode=1)
    assert explicit.with_flags(**flags) == explicit


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        *(
            (text, True)
            for text in ("", "a=1", "a == 1", "a!=2", "a", "!z", "a in (1, 2),x.io/b notin (d)", "a>0", "e=")
        ),
        *((text, False) for text in ("a=2", "!a", "z", "a notin (1)", "a<1", "a=1,z")),
    ],
)
def test_string_selectors_mean_what_they_do_to_kubectl(selector, matches):
    assert parse_selector(selector).matches({"a": "1", "x.io/b": "c", "e": ""}) is matches


def test_durations_are_gos():
    assert [parse_duration(text) for text in ("0", "1h30m", "1.5s", "250ms", "-2m")] == [0, 5400, 1.5, 0.25, -120]
