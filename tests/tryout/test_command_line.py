import json
import socket

import pytest

from tests.cli.invoke import podwright
from tests.tryout.trying import SERVER, deployment, free_port, probe, run, tried

IDLE = {"command": ["sleep", "300"]}


def job(container):
    template = deployment(container, restartPolicy="Never")["spec"]["template"]
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}}


def refusal(objects, *flags):
    text = "\n---\n".join(map(json.dumps, objects if isinstance(objects, list) else [objects]))
    result = podwright("try", "-f", "-", *flags, input=text)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def two_containers():
    manifest = deployment(IDLE)
    manifest["spec"]["template"]["spec"]["containers"].append({"name": "proxy", "command": ["true"]})
    return manifest


def with_hook(*command):
    return deployment(IDLE | {"lifecycle": {"preStop": {"exec": {"command": command}}}})


@pytest.mark.parametrize(
    ("objects", "flags", "message"),
    [
        ([deployment(IDLE), job(IDLE)], (), "name one of job/once and deployment/web"),
        (deployment(IDLE), ("deploy/other",), "deploy/other: no such workload"),
        (deployment(IDLE), ("./server", "--for", "1"), "no such workload"),
        (deployment(IDLE), ("server",), "a command goes after --"),
        ({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}, (), "no workload"),
        (two_containers(), (), "name one with -c: app, proxy"),
        (deployment(IDLE), ("-c", "db"), "has no container db"),
        (deployment({"args": ["--verbose"]}), (), "is inside its image; give it after --"),
        (deployment({"command": ["/absent"]}), (), "can't run /absent: No such file or directory"),
        (deployment(IDLE | {"workingDir": "/absent"}), (), "name one with --workdir"),
        (deployment(IDLE), ("--stop-signal", "GENTLE"), "GENTLE is not a signal"),
        (deployment(IDLE), ("--path", "/"), "names no port"),
        (deployment(IDLE), ("--for", "soon"), "not a duration"),
        (deployment(IDLE), ("--rate", "nan"), "1 to 200"),
        (deployment(IDLE), ("--map-port", "80"), "two port numbers"),
        (deployment(IDLE), ("-e", "NAME"), "NAME=VALUE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message(objects, flags, message):
    assert message in refusal(objects, *flags)


def test_a_probe_of_another_host_is_refused():
    # The command can't start, so nothing would be sent even without the refusal.
    container = {"command": ["/absent"], "livenessProbe": {"tcpSocket": {"host": "db.invalid", "port": free_port()}}}
    assert "connects only to loopback" in refusal(deployment(container))


@pytest.mark.parametrize("hook", [("kill", "-0", "1"), ("sh", "-c", "sleep 1; pkill -0 nginx")])
def test_without_a_namespace_a_hook_that_would_signal_strangers_is_refused(hook):
    assert "this machine's own processes" in refusal(with_hook(*hook), "--no-namespaces", "--", "/absent")


def test_a_port_that_is_taken_is_refused_without_connecting_to_it():
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        message = refusal(deployment(IDLE | {"readinessProbe": {"httpGet": {"port": port}}}))
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()
    assert f"port {port} is already in use" in message


def test_the_command_gets_the_manifests_environment_and_working_folder(tmp_path):
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"A": "a", "B": "b"}}
    container = {
        "command": ["sh", "-c", 'echo "$P_A $KEY $0 $1 $GIVEN $POD $LATER" > seen'],
        "args": ["$(JOINED)", "$$(JOINED)"],
        "workingDir": str(tmp_path),
        "envFrom": [{"prefix": "P_", "configMapRef": {"name": "c"}}],
        "env": [
            {"name": "LATER", "value": "$(KEY)"},
            {"name": "KEY", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "B"}}},
            {"name": "GIVEN", "value": "manifest"},
            {"name": "JOINED", "value": "$(P_A)-$(KEY)-$(GIVEN)"},
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "DB_LOGIN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
        ],
    }
    report = tried([config, job(container), deployment(IDLE)], "job/once", "-n", "shop", "-e", "GIVEN=flag")
    assert (tmp_path / "seen").read_text() == "a b a-b-flag $(JOINED) flag shop $(KEY)\n"
    assert (report["exit"], report["exit_code"], report["restarts"], report["findings"]) == (0, 0, 0, [])
    assert "DB_LOGIN" in report["caveats"][-1]


def test_a_local_command_on_another_port_replaces_the_images_and_the_text_says_what_was_measured():
    written, local = free_port(), free_port()
    manifest = two_containers()
    manifest["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = probe(httpGet={"port": written})
    result = run(manifest, "-c", "app", "--for", 0, "--map-port", f"{written}:{local}", "--", *SERVER, local, 0, "drop")
    assert result.returncode == 0, result.stdout + result.stderr
    for phrase in ("answers after", "Ready after", "got SIGTERM", "terminationGracePeriodSeconds: at least", "proxy"):
        assert phrase in result.stdout


def test_the_commands_output_cannot_reach_the_terminal_as_escapes_or_give_away_credentials():
    noise = r"printf 'error \033]0;title\007 \033[2J \302\233 password=hunter2\n'; exit 1"
    container = {"command": ["sh", "-c", 'eval "$NOISE"'], "env": [{"name": "NOISE", "value": noise}]}
    result = run(job(container), "--logs")
    for stream in (result.stdout, result.stderr):
        assert r"\x1b]0;title\x07" in stream
        assert not {"\x1b", "\x07", "\x9b"} & set(stream)
        assert "hunter2" not in stream
