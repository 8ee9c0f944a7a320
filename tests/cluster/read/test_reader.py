import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from podwright.model.errors import PodwrightError
from podwright.model.objects.config import ConfigMap, Secret
from podwright.model.objects.controllers import DaemonSet
from podwright.model.objects.kinds import KINDS
from podwright.model.objects.meta import Ref, Version
from podwright.model.objects.network import Service
from podwright.model.objects.nodes import Namespace
from podwright.model.objects.pods import Pod
from tests.cluster.proxy import refuse, stall
from tests.lab.control_plane import ControlPlane

LIST_ALL = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}]
CRASHED = {
    "restartCount": 3,
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1}},
}


def waiting(reason):
    return {"state": {"waiting": {"reason": reason}}}


def uses(**references):
    return {
        "env": [
            {"name": f"V{n}", "valueFrom": {f: {"name": v, "key": "k"}}} for n, (f, v) in enumerate(references.items())
        ]
    }


def asked_for_config(proxy, space):
    paths = (seen.path.partition(f"/namespaces/{space}/")[2] for seen in proxy.seen)
    return {path for path in paths if path.startswith(("secrets", "configmaps"))}


def test_every_kind_but_secrets_and_config_maps_is_listed(lab, read):
    snapshot = read(lab.kubeconfig, all_namespaces=True)
    built_in = {kind: scope for kind, scope in snapshot.coverage.listed.items() if kind in KINDS}
    on_demand = {"Secret", "ConfigMap", "PodMetrics", "RoleBinding", "ClusterRoleBinding"}
    unlisted = on_demand | {"DeviceClass", "Endpoints"}  # EndpointSlices say what Endpoints do.
    assert built_in == dict.fromkeys(KINDS.keys() - unlisted, "*") | {"Lease": "kube-node-lease"}
    assert snapshot.version == Version.parse(lab.version)
    assert snapshot.get(Service, "default", "kubernetes").api_version == "v1"


def test_now_is_the_servers_clock(read, kubeconfig, proxy):
    def in_2031(handler):
        status, headers, body = handler.upstream()
        handler.answer(status, headers | {"Date": "Wed, 01 Jan 2031 00:00:00 GMT"}, body)

    proxy.inject("/", *[in_2031] * 100)
    assert read(kubeconfig(server=proxy.url)).now == datetime(2031, 1, 1, tzinfo=UTC)


def test_one_namespace_comes_with_the_pods_and_claims_of_all(lab, read, add_pod, space):
    other = lab.create_namespace()
    add_pod(other, "neighbour")
    snapshot = read(lab.kubeconfig, namespace=space)
    assert snapshot.get(Pod, other, "neighbour")
    assert not snapshot.all(Service)
    scopes = {kind: snapshot.coverage.listed[kind] for kind in ("Pod", "PersistentVolumeClaim", "Node", "Service")}
    assert scopes == {"Pod": "*", "PersistentVolumeClaim": "*", "Node": "*", "Service": space}


def test_an_account_limited_to_a_namespace_reads_that_and_records_the_rest_as_denied(lab, read, add_pod, space):
    add_pod(space, "mine")
    own = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}
    snapshot = read(lab.kubeconfig_for("dev", space, rules=[*LIST_ALL, own]))
    coverage = snapshot.coverage
    assert [pod.name for pod in snapshot.all(Pod)] == ["mine"]
    assert [namespace.name for namespace in snapshot.all(Namespace)] == [space]
    assert set(coverage.listed.values()) == {space}
    assert coverage.denied.keys() & coverage.listed.keys() == {"Pod", "PersistentVolumeClaim"}
    assert 'cannot list resource "nodes"' in coverage.denied["Node"]
    assert not coverage.denied.keys() & {"ConfigMap", "DaemonSet"}


def test_an_account_that_may_list_nothing_is_an_error(lab, read, space):
    with pytest.raises(PodwrightError, match=r'may list nothing .* cannot list resource "pods".* with -n'):
        read(lab.kubeconfig_for("nobody", space), all_namespaces=True)


def test_a_namespace_that_does_not_exist_is_an_error(lab, read, space):
    for config in (lab.kubeconfig, lab.kubeconfig_for("lister", space, cluster_rules=LIST_ALL)):
        with pytest.raises(PodwrightError, match='has no namespace "typo"'):
            read(config, namespace="typo")


@pytest.mark.usefixtures("short_pauses")
def test_a_list_that_fails_ends_the_read_without_waiting_for_stalled_ones(read, kubeconfig, proxy):
    proxy.inject("/pods", stall)
    proxy.inject("/nodes", *[refuse(500)] * 20)
    started = time.monotonic()
    with pytest.raises(PodwrightError, match="/api/v1/nodes: the API server answered 500"):
        read(kubeconfig(server=proxy.url))
    assert time.monotonic() - started < 15


def test_something_that_is_no_api_server_is_called_that(read, kubeconfig, proxy):
    proxy.inject("/", *[lambda handler: handler.answer(200, {}, b"<html>Sign in</html>")] * 5)
    with pytest.raises(PodwrightError, match="did not answer as a Kubernetes API server does"):
        read(kubeconfig(server=proxy.url))


def test_a_kind_that_is_not_served_is_left_out_and_not_taken_as_empty(running_lab, read):
    flags = ["--runtime-config=autoscaling/v2=false,node.k8s.io/v1=false", "--disable-admission-plugins=RuntimeClass"]
    with running_lab(ControlPlane(scheduler=False, controllers=False, apiserver_flags=flags)) as lab:
        coverage = read(lab.kubeconfig).coverage
    assert "Deployment" in coverage.listed
    assert not {"HorizontalPodAutoscaler", "RuntimeClass"} & {*coverage.listed, *coverage.denied}


def test_a_kind_with_an_unreadable_object_is_not_taken_as_complete(read, kubeconfig, proxy):
    def spoil(handler):
        status, headers, body = handler.upstream()
        handler.answer(status, headers, body.replace(b'"port":443', b'"port":"x"'))

    proxy.inject("/services", spoil)
    warnings = []
    snapshot = read(kubeconfig(server=proxy.url), warn=warnings.append)
    assert "Service" not in snapshot.coverage.listed
    assert "Service/default/kubernetes: spec.ports[0].port" in warnings[0]


def test_only_what_a_failing_pod_needs_is_fetched_and_only_its_keys_are_kept(
    lab, read, kubeconfig, proxy, add_pod, space
):
    for name in ("db", "healthy", "edited"):
        lab.request(
            "POST", f"/api/v1/namespaces/{space}/secrets", {"metadata": {"name": name}, "stringData": {"a": "b"}}
        )
    lab.request("POST", f"/api/v1/namespaces/{space}/configmaps", {"metadata": {"name": "app"}, "data": {"c": "d"}})
    broken = waiting("CreateContainerConfigError")
    add_pod(space, "fine", container=uses(secretKeyRef="healthy"), imagePullSecrets=[{"name": "healthy"}])
    add_pod(space, "crashing", container=uses(secretKeyRef="edited"), status=CRASHED)
    add_pod(space, "env", container=uses(secretKeyRef="db", configMapKeyRef="app"), status=broken)
    add_pod(space, "pull", imagePullSecrets=[{"name": "registry"}, {"name": ".."}], status=waiting("ErrImagePull"))
    add_pod(lab.create_namespace(), "elsewhere", container=uses(secretKeyRef="theirs"), status=broken)

    snapshot = read(kubeconfig(server=proxy.url), namespace=space)

    assert asked_for_config(proxy, space) == {"secrets/db", "secrets/edited", "secrets/registry", "configmaps/app"}
    assert not proxy.requests("theirs")
    assert snapshot.get(Secret, space, "db").keys == {"a"}
    assert snapshot.get(ConfigMap, space, "app").data == {"c": ""}
    assert snapshot.coverage.missing == {Ref("Secret", space, "registry")}


def test_a_volumes_secret_is_fetched_once_its_mount_has_failed(lab, read, add_pod, space):
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    volumes = [{"name": "v", "secret": {"secretName": "tls"}}]
    add_pod(space, "a", container=mounts, volumes=volumes, status=waiting("ContainerCreating"))
    assert not read(lab.kubeconfig, namespace=space).coverage.missing
    subject = {"kind": "Pod", "namespace": space, "name": "a"}
    event = {"metadata": {"name": "a.1"}, "involvedObject": subject, "reason": "FailedMount"}
    lab.request("POST", f"/api/v1/namespaces/{space}/events", event)
    assert Ref("Secret", space, "tls") in read(lab.kubeconfig, namespace=space).coverage.missing


def test_denied_secrets_and_logs_are_recorded_and_not_taken_as_missing(lab, read, add_pod, space):
    add_pod(space, "env", container=uses(secretKeyRef="db"), status=waiting("CreateContainerConfigError"))
    add_pod(space, "crash", nodeName="gone", status=CRASHED)
    coverage = read(lab.kubeconfig_for("dev", space, cluster_rules=LIST_ALL)).coverage
    assert coverage.denied.keys() == {"Secret", "pods/log"}
    assert not coverage.missing


def test_without_diagnosis_no_event_log_or_secret_is_asked_for(read, kubeconfig, proxy, add_pod, space):
    add_pod(space, "env", container=uses(secretKeyRef="db"), status=waiting("CreateContainerConfigError"))
    add_pod(space, "crash", nodeName="gone", status=CRASHED)
    assert read(kubeconfig(server=proxy.url), namespace=space, diagnose=False).get(Pod, space, "crash")
    assert not [seen for part in ("/events", "/log", "/secrets", "/configmaps") for seen in proxy.requests(part)]


def test_few_logs_are_asked_for_and_one_that_cannot_be_had_is_no_error(read, kubeconfig, proxy, add_pod, space):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
    for number in range(6):
        add_pod(space, f"web-{number}", nodeName="gone", status=CRASHED, metadata={"ownerReferences": [owner]})
    add_pod(space, "collected", nodeName="gone", status=CRASHED)
    add_pod(space, "silent", nodeName="gone", status=CRASHED)
    collected = b"unable to retrieve container logs for containerd://1f"
    proxy.inject("/collected/log", lambda handler: handler.answer(200, {}, collected))
    proxy.inject("/silent/log", stall)
    started = time.monotonic()
    snapshot = read(kubeconfig(server=proxy.url), namespace=space)
    assert time.monotonic() - started < 10
    assert (snapshot.logs, snapshot.coverage.denied) == ({}, {})
    assert len(proxy.requests("/pods/web-")) == 2
    assert "previous=true" in proxy.requests("/collected/log")[0].path


def test_kube_proxys_settings_are_read_without_its_kubeconfig(lab, read, space):
    data = {"config.conf": "mode: ipvs\n", "kubeconfig.conf": "users: []"}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "kube-proxy"}]}}
    daemons = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    named = {"metadata": {"name": "kube-proxy"}}
    lab.request("POST", "/api/v1/namespaces/kube-system/configmaps", named | {"data": data})
    lab.request("POST", "/apis/apps/v1/namespaces/kube-system/daemonsets", named | {"spec": daemons})
    snapshot = read(lab.kubeconfig, namespace=space)
    assert snapshot.get(ConfigMap, "kube-system", "kube-proxy").data == data | {"kubeconfig.conf": ""}
    assert snapshot.get(DaemonSet, "kube-system", "kube-proxy")


def test_the_documented_role_is_enough(lab, read, add_pod, space):
    page = (Path(__file__).parents[3] / "docs/clusters.md").read_text()
    role = yaml.safe_load(page.partition("```yaml")[2].partition("```")[0])
    add_pod(space, "crash", nodeName="gone", status=CRASHED)
    add_pod(space, "env", container=uses(configMapKeyRef="app"), status=waiting("CreateContainerConfigError"))
    assert read(lab.kubeconfig_for("documented", space, cluster_rules=role["rules"])).coverage.denied == {}
