"""Servers that answer and do no work, and programs that pass their probes while they can't do theirs."""

import pytest

from tests.checks.rules.dependencies.test_dependencies import (
    DEPENDENCY,
    DNS,
    again,
    backend,
    cause,
    crashing,
    failing,
    ready,
    running,
)
from tests.checks.scene import ago, died, env, event, pod_of, run, service, stored, workload

NO_REPLICAS = "Got error produce response on topic-partition orders-2, retrying. Error: NOT_ENOUGH_REPLICAS"
KAFKA = env(BROKERS="kafka:9092")
NO_ROLE = "upload failed: AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity"
SHORT = "container-runs-short"


def often(line, last=1, times=12):
    return "".join(f"{ago(last + back)} {line}\n" for back in range(times, 0, -1))


@pytest.mark.parametrize(
    ("port", "line", "says"),
    [
        (9092, NO_REPLICAS, "too few working replicas"),
        (9092, "org.apache.kafka.common.errors.NotEnoughReplicasException: rejected", "too few working replicas"),
        (6379, "set cart: CLUSTERDOWN The cluster is down", "too few working replicas"),
        (9042, "Cannot achieve consistency level QUORUM", "too few working replicas"),
        (9200, "index [a] blocked by: [FORBIDDEN/12/index read-only / allow delete (api)];", "no room left"),
        (2379, "etcdserver: mvcc: database space exceeded", "no room left"),
        (5672, "connection blocked: low on memory", "no room left"),
        (5432, "ProtocolViolation: query_wait_timeout", "no connections left"),
        (8200, "read secret: Vault is sealed", "operator unseal"),
    ],
)
def test_a_ready_server_that_refuses_work_is_the_cause_while_its_callers_say_so(port, line, says):
    server, given = backend("store", port), env(STORE_ADDR=f"store:{port}")
    cause(*server, *ready(again(line), env=given), rule=DEPENDENCY, on="store", says=[says])
    assert not failing(*server, *ready(again(line, last=900), env=given))


def test_one_refusal_during_an_election_is_no_fault():
    assert not failing(*backend("kafka", 9092), *ready(often(NO_REPLICAS, times=1), env=KAFKA))


def test_a_lost_quorum_is_listed_under_the_members_that_crash():
    brokers = backend("kafka", 9092)
    broken = pod_of(brokers[0], "kafka-1", ready=False, statuses={"app": died(137, reason="OOMKilled")})
    scene = [*brokers, broken, *ready(again(NO_REPLICAS), env=KAFKA)]
    cause(*scene, rule="out-of-memory", on="kafka")
    assert "api" in [each.object.name for each in failing(*scene)]


def test_a_servers_own_log_shows_that_it_refuses_work():
    def scene(**when):
        return [*backend("kafka", 9092), running("kafka-0", often("ERROR NotEnoughReplicasException", **when))]

    cause(*scene(), rule=DEPENDENCY, on="kafka", severity="warning")
    assert not failing(*scene(last=900))


def test_a_sealed_vault_is_not_blamed_on_its_probe_and_explains_its_callers():
    vault = workload("vault", "StatefulSet", 1, ports=[{"containerPort": 8200}], readinessProbe=run("vault", "status"))
    said = event("vault-0", "Unhealthy", "Readiness probe failed: Initialized        true\nSealed             true", 90)
    scene = [stored(vault), pod_of(vault, "vault-0", ready=False), said, *crashing("* Vault is sealed")]
    cause(*scene, rule=DEPENDENCY, on="vault", says=["operator unseal"])


def test_a_missing_cloud_identity_is_named_with_the_service_account():
    cause(*crashing(NO_ROLE, pod={"serviceAccountName": "uploader"}), rule=DEPENDENCY, says=["serviceaccount uploader"])
    cause(*ready(often(NO_ROLE)), rule=DEPENDENCY, severity="warning")
    assert not failing(*ready(often(NO_ROLE, times=2)))
    assert not failing(*ready(often("DEBUG no EC2 IMDS role found, trying the next provider")))


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("accept tcp [::]:8080: accept4: too many open files", "file descriptors"),
        ("java.lang.OutOfMemoryError: unable to create native thread", "threads"),
        ("write /data/a.png: no space left on device", "disk space"),
    ],
)
def test_a_ready_container_that_keeps_running_short_is_not_clean(line, says):
    cause(*ready(often(line)), rule=SHORT, severity="warning", says=[says])
    assert not failing(*ready(often(line, times=3)))
    assert not failing(*ready(often(f"INFO exported an event: {line}")))
    assert not failing(*ready(often(line, last=900)))
    assert not failing(*ready(often(f"rpc error: code = Internal desc = {line}")))


def dns(log):
    owner = workload("coredns", replicas=1, ports=[{"containerPort": 53}], readinessProbe=None)
    objects = [stored(owner), pod_of(owner, "coredns-0"), stored(service("coredns", [{"port": 53}]))]
    logs = {key._replace(namespace="kube-system"): text for key, text in running("coredns-0", log).items()}
    return [*(each | {"metadata": each["metadata"] | {"namespace": "kube-system"}} for each in objects), logs]


def test_a_lookup_without_an_answer_is_listed_under_a_dns_server_whose_upstream_is_silent():
    silent = dns("[ERROR] plugin/errors: 2 example.org. A: read udp 10.0.9.1:4312->10.0.0.2:53: i/o timeout\n" * 20)
    lookup = "dial tcp: lookup api.example.org on 10.96.0.10:53: "
    cause(*silent, *crashing(lookup + "server misbehaving"), rule=DNS, on="coredns", says=["upstream"])
    cause(*silent, *crashing(lookup + "no such host"), rule=DNS, says=["Correct the name"])
    cause(*dns(""), *crashing(lookup + "server misbehaving"), rule=DNS, says=["did not say that the name is unknown"])
    assert not failing(*silent, *ready())


def test_a_lookup_is_listed_under_the_failing_dns_cache_of_its_own_node():
    def roots(node):
        cache = workload("node-local-dns", "DaemonSet")
        objects = [stored(cache), pod_of(cache, "cache-a", node, ready=False, statuses={"app": died()})]
        system = [each | {"metadata": each["metadata"] | {"namespace": "kube-system"}} for each in objects]
        found = failing(*system, *crashing("lookup example.org on 169.254.20.10:53: read: connection refused"))
        return {each.object.name for each in found if not each.caused_by}

    assert roots("n1") == {"node-local-dns"}
    assert roots("n2") == {"node-local-dns", "api"}


def test_a_missing_column_counts_once_it_ends_the_program_or_keeps_coming():
    line, database = 'ERROR: column "discount" does not exist', backend("postgres", 5432)
    cause(*database, *crashing(line), rule=DEPENDENCY, says=["Run the migrations"])
    cause(*database, *ready(often(line)), rule=DEPENDENCY, says=["lacks a table or a column"])
    assert not failing(*database, *ready(again(line)))
    assert not failing(*database, running("postgres-0", often(line)))


def test_a_missing_table_is_listed_under_a_migration_that_has_just_failed():
    def roots(name, since):
        failed = {"type": "Failed", "status": "True", "lastTransitionTime": ago(since)}
        job = stored(workload(name, "Job", None, pod={"restartPolicy": "Never"}), since + 60, conditions=[failed])
        found = failing(job, *crashing('pq: relation "orders" does not exist'))
        return {each.object.name for each in found if not each.caused_by}

    assert roots("db-migrate", 600) == {"db-migrate"}
    assert "api" in roots("db-migrate", 500_000)
    assert "api" in roots("report", 600)
