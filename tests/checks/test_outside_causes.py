"""Failures whose cause lies in an autoscaler, a device plugin, a file server or a selector."""

from tests.checks.scene import (
    Verdicts,
    ago,
    autoscaler,
    claim,
    clean,
    died,
    event,
    failing,
    node,
    only,
    pending,
    pod_of,
    service,
    stored,
    thing,
    unready,
    waiting,
    workload,
)


def first_seen(found, seconds):
    return found | {"firstTimestamp": ago(seconds)}


def test_a_failed_scale_up_is_quoted_and_is_what_to_mend():
    big = workload(replicas=1, resources={"requests": {"cpu": "6"}})
    scene = [node("n1"), stored(big), pending(big)]
    failed = event("waiting", "FailedScaleUp", "Node scale up failed: GCE quota exceeded.", age=200)
    backoff = event("waiting", "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 in backoff after failed scale-up")
    only("insufficient-resources", *scene, failed, backoff, says=["GCE quota exceeded", "A new node would take it"])
    full = event("waiting", "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached")
    only("insufficient-resources", *scene, failed, full, says=["max node group size", "add a larger node"])


def test_a_pod_without_a_device_is_listed_under_that_vendors_failing_plugin():
    def roots(vendor):
        folder = {"volumes": [{"name": "plugins", "hostPath": {"path": "/var/lib/kubelet/device-plugins"}}]}
        plugin = workload(f"{vendor}-device-plugin", "DaemonSet", pod=folder)
        user = workload(replicas=1, resources={"limits": {"nvidia.com/gpu": "1"}})
        broken = pod_of(plugin, "plugin-a", ready=False, statuses={"app": died()})
        return set(Verdicts(node("n1"), stored(plugin), broken, stored(user), pending(user)).roots)

    assert roots("nvidia") == {"crash-loop"}
    assert roots("sriov") == {"crash-loop", "insufficient-resources"}


def test_late_probes_at_an_autoscalers_maximum_are_put_down_to_the_load():
    def scene(used):
        target = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}
        hpa = stored(
            autoscaler(1, 2, metrics=[{"type": "Resource", "resource": target}]),
            currentReplicas=2,
            conditions=[{"type": "ScalingLimited", "status": "True", "reason": "TooManyReplicas"}],
            currentMetrics=[{"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": used}}}],
        )
        return [hpa, *unready("context deadline exceeded (Client.Timeout exceeded while awaiting headers)")]

    only("hpa-pinned-at-max", *scene(400), says="too busy")
    only("probe-timeout-too-short", *scene(140))


def test_a_trigger_that_fails_at_every_poll_counts_although_keda_says_ready():
    scaled = thing("ScaledObject", "web", "keda.sh/v1alpha1", spec={"scaleTargetRef": {"name": "web"}})
    scene = [stored(workload(replicas=0)), stored(scaled, conditions=[{"type": "Ready", "status": "True"}])]
    failed = event("web", "KEDAScalerFailed", "AccessDenied", 100, "ScaledObject")
    failed["involvedObject"]["apiVersion"] = "keda.sh/v1alpha1"
    assert only("autoscaler-metric-fails", *scene, first_seen(failed, 3000)).finding("autoscaler-metric-fails").failing
    clean(*scene, first_seen(failed, 86400))


def test_a_resize_that_keeps_failing_is_not_clean():
    def resizing(condition, since=2400):
        said = {"type": condition, "status": "True", "message": "rate exceeded", "lastTransitionTime": ago(since)}
        return stored(claim(), phase="Bound", conditions=[said])

    failed = first_seen(event("data", "VolumeResizeFailed", "no quota", 9, "PersistentVolumeClaim"), 2400)
    only("unhealthy", resizing("ControllerResizeError"), says=["can't be resized", "rate exceeded"])
    only("unhealthy", resizing("Resizing"), failed, says="no quota")
    clean(resizing("Resizing"))
    clean(resizing("ControllerResizeError", since=20))


def test_a_namespace_that_stays_says_what_remains_in_it():
    remains = {"type": "NamespaceContentRemaining", "status": "True", "message": "kafkatopics has 2 resource instances"}
    namespace = stored(thing("Namespace", "old", metadata={"deletionTimestamp": ago(9000)}), conditions=[remains])
    only("unhealthy", namespace, says="kafkatopics")


def test_a_failed_mount_is_listed_under_its_nfs_server():
    def roots(address):
        server, user = workload("nfs"), workload(replicas=1)
        said = f'MountVolume.SetUp failed for volume "a" : arguments: -t nfs {address}:/ /a Output: Connection refused'
        return Verdicts(
            stored(server),
            stored(service("nfs", clusterIP="10.96.0.9")),
            pod_of(server, "nfs-a", ready=False, statuses={"app": died()}),
            stored(user),
            pod_of(user, "p", ready=False, phase="Pending", statuses={"app": waiting("ContainerCreating")}),
            event("p", "FailedMount", said, 9, container=None),
        ).roots

    assert roots("10.96.0.9") == ["crash-loop"]
    assert "volume-mount-fails" in roots("192.0.2.9")


def test_a_worker_that_a_service_selects_beside_its_server_is_named():
    def scene(target, **fields):
        worker = workload("worker", ports=None, readinessProbe=None, **{"args": ["work"]} | fields)
        worker["spec"]["template"]["metadata"]["labels"] = worker["spec"]["selector"]["matchLabels"] = {
            "app": "web",
            "role": "worker",
        }
        return Verdicts(workload(), worker, service(ports=[{"port": 80, "targetPort": target}]))

    assert "also selects the pods of worker" in scene(8080).text("service-wrong-port")
    assert "service-wrong-port" not in scene("http").roots
    assert "service-wrong-port" not in scene(8080, args=["--port=8080"]).roots
    assert "service-wrong-port" not in scene(8080, args=None).roots


def test_a_job_that_has_had_a_completion_since_its_failures_gets_on():
    def scene(last_success):
        job = workload("shards", "Job", None, pod={"restartPolicy": "Never"}, spec={"completions": 9})
        runs = [("Failed", 1, 900), ("Failed", 1, 800), ("Succeeded", 0, last_success)]
        ended = (
            pod_of(job, f"p{age}", age=age, ready=False, phase=phase, statuses={"app": {"state": {"terminated": end}}})
            for phase, code, age in runs
            for end in [{"exitCode": code, "finishedAt": ago(age - 20)}]
        )
        return [stored(job, active=1), pod_of(job, "now", age=60), *ended]

    clean(*scene(700))
    only("crash-loop", *scene(1000))


def test_a_first_rollout_that_is_stuck_does_not_blame_the_template():
    web = workload(replicas=1)
    late = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": True}
    replica_set = thing("ReplicaSet", "web-aaa", metadata={"ownerReferences": [owner]}, spec=web["spec"])
    scene = [stored(web, conditions=[late]), stored(replica_set), pod_of(web, "p", ready=False)]
    only("rollout-stalled", *scene, says="describe pod p")


def test_a_ready_certificate_whose_renewal_has_failed_is_not_clean():
    def certificate(status, reason):
        said = [{"type": "Ready", "status": "True"}, {"type": "Issuing", "status": status, "reason": reason}]
        return stored(thing("Certificate", "tls", "cert-manager.io/v1"), conditions=said)

    only("unhealthy", certificate("False", "Failed"), says="renewal has failed")
    clean(certificate("True", "Renewing"))


def refused_by_webhook(why):
    url = "https://policy.default.svc:443/validate?timeout=10s"
    said = (
        f'Internal error occurred: failed calling webhook "a.example.com": failed to call webhook: Post "{url}": {why}'
    )
    refusal = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": said}
    return stored(workload(), conditions=[refusal])


def test_the_timeout_in_a_webhooks_url_is_not_taken_for_its_error():
    only("webhook-unavailable", refused_by_webhook("connect: connection refused"), says="refuses connections")
    only("webhook-unavailable", refused_by_webhook("dial tcp 10.0.0.9:443: i/o timeout"), says="answer in time")


def test_a_webhook_without_a_tunnel_is_listed_under_the_tunnels_agent():
    agent = failing(workload("konnectivity-agent"), died())
    system = [each | {"metadata": each["metadata"] | {"namespace": "kube-system"}} for each in agent]
    only("crash-loop", *system, refused_by_webhook("No agent available"))
    assert "webhook-unavailable" in Verdicts(*system, refused_by_webhook("i/o timeout")).roots


def test_a_container_that_never_ran_is_not_sent_to_its_log():
    never = waiting("CreateContainerError", "apparmor profile not found shop")
    only("crash-loop", *failing(workload(), never), says="describe pod p")
    only("crash-loop", *failing(workload(), died(log="leader election lost")), says=["renew its Lease", "logs p"])


def test_a_certificate_that_is_not_valid_yet_points_at_the_clock():
    said = "x509: certificate has expired or is not yet valid: current time 2026-01-01T00:00:00Z is {} 2026-02-01"
    only("crash-loop", *failing(workload(), died(log=said.format("before"))), says="node's clock")
    only("crash-loop", *failing(workload(), died(log=said.format("after"))), says="Renew the certificate")
