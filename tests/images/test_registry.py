"""Against Debian's docker-registry, on loopback, with a password."""

import base64
import json
import os
import ssl
import subprocess
import urllib.request
from contextlib import contextmanager

import pytest

from tests.checks.scene import hook, node, pod_of, run, stored, workload
from tests.cli.invoke import podwright
from tests.images.archives import SYSTEM, digest_of, image, index
from tests.images.issuer import issuing
from tests.images.project import Checked, manifests, write
from tests.tryout.trying import free_port, require, wait_until

USER, PASSWORD = "ann", "correct-horse"
AUTH = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
NGINX = image(SYSTEM, {"start.sh": "#!/bin/sh\nexec nginx\n"}, Entrypoint=["/start.sh"])
OLD, NEW, ARM = (image(SYSTEM, {"version": name}, Cmd=["serve"]) for name in ("old", "new", "arm"))


class Registry:
    def __init__(self, host, authority, authorization):
        self.host, self.authorization = host, authorization
        trust = urllib.request.HTTPSHandler(context=authority and ssl.create_default_context(cafile=authority))
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
        self._base = f"{'https' if authority else 'http'}://{host}/v2/"

    def send(self, method, path, body=None, kind="application/octet-stream"):
        headers = {"Authorization": self.authorization, "Content-Type": kind}
        address = path if "://" in path else self._base + path
        with self._opener.open(urllib.request.Request(address, body, headers, method=method), timeout=30) as response:
            return response.headers

    def is_up(self):
        try:
            return bool(self.send("GET", ""))
        except OSError:
            return False

    def push(self, name, built):
        repository, tag = name.split(":")
        for blob in built.blobs:
            upload = self.send("POST", f"{repository}/blobs/uploads/")["Location"]
            self.send("PUT", f"{upload}&digest={digest_of(blob)}", blob)
        for version, manifest in (*((digest_of(one), one) for one in built.manifests), (tag, built.top)):
            self.send("PUT", f"{repository}/manifests/{version}", manifest, json.loads(manifest)["mediaType"])
        return f"{self.host}/{name}"


@contextmanager
def serving(folder, *, tls=False, authorization=f"Basic {AUTH}", **overrides):
    program, host = require("docker-registry", "docker-registry"), f"127.0.0.1:{free_port()}"
    users, key, certificate = (str(folder / name) for name in ("users", "key.pem", "ca.crt"))
    htpasswd = [require("htpasswd", "apache2-utils"), "-cbB", "-C", "4", users, USER, PASSWORD]
    subprocess.run(htpasswd, check=True, capture_output=True)
    if tls:
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
        openssl = ["openssl", *request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(openssl, check=True, capture_output=True)
    settings = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "auth": {"htpasswd": {"realm": "test", "path": users}},
        "http": {"addr": host, **({"tls": {"certificate": certificate, "key": key}} if tls else {})},
    } | overrides
    write(folder, {"registry.yml": json.dumps(settings)})
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([program, "serve", folder / "registry.yml"], stdout=log, stderr=log)
    try:
        registry = Registry(host, certificate if tls else None, authorization)
        wait_until(registry.is_up)
        yield registry
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("registry")) as running:
        running.push("shop/nginx:1", NGINX)
        yield running


@pytest.fixture(autouse=True)
def docker(tmp_path, monkeypatch, registry):
    """Docker's folder, after `docker login`."""
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)  # The machine's authorities are slow to load, and sign nothing.
    return write(tmp_path, {"config.json": json.dumps({"auths": {registry.host: {"auth": AUTH}}})})


def pulled(name, **container):
    return Checked("-", "--registry", input=manifests(image=name, **container))


def refused(name):
    result = podwright("check", "-", "--registry", input=manifests(image=name))
    assert result.exit_code == 2
    assert PASSWORD not in result.output and AUTH not in result.output
    (message,) = result.stderr.splitlines()
    return message


def test_the_registry_is_asked_only_on_request(registry):
    name = f"{registry.host}/shop/nginx:1"
    assert Checked("-", input=manifests(image=name)).chains == [" ..."]
    result = pulled(name)
    assert (result.chains, result.causes) == (["nginx:TERM"], ["wrong-stop-signal"])
    assert NGINX.digest[:19] in result.text("wrong-stop-signal")
    assert PASSWORD not in result.output and AUTH not in result.output


def test_a_digest_beats_the_tag(registry):
    assert pulled(f"{registry.host}/shop/nginx:gone@{NGINX.digest}").chains == ["nginx:TERM"]


def test_a_linked_dockerfile_gets_its_base_from_the_registry(registry, tmp_path):
    write(tmp_path, {"Dockerfile": f"FROM {registry.host}/shop/nginx:1\nSTOPSIGNAL SIGQUIT"})
    flags = ("--registry", "--image", f"app={tmp_path}")
    assert Checked("-", *flags, input=manifests(image=f"{registry.host}/app:next")).chains == ["nginx:QUIT"]


@pytest.mark.parametrize("key", ["credsStore", "credHelpers"])
def test_a_credential_helper_is_asked(registry, docker, monkeypatch, key):
    answer = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper = f"#!/bin/sh\nread -r host\n[ \"$1 $host\" = 'get {registry.host}' ] && echo '{answer}'\n"
    settings = {key: "own" if key == "credsStore" else {registry.host: "own"}}
    write(docker, {"config.json": json.dumps(settings), "docker-credential-own": helper})
    (docker / "docker-credential-own").chmod(0o755)
    monkeypatch.setenv("PATH", str(docker), prepend=":")
    assert pulled(f"{registry.host}/shop/nginx:1").chains == ["nginx:TERM"]
    write(docker, {"docker-credential-own": f"#!/bin/sh\necho {PASSWORD}; echo {PASSWORD} >&2; exit 1\n"})
    assert "gave no credentials" in refused(f"{registry.host}/shop/nginx:1")


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ("{}", "docker login"),
        (json.dumps({"auths": {"HOST": {"username": "bob", "password": PASSWORD}}}), "docker login"),
        (json.dumps({"auths": {"127.0.0.1:1": {"auth": AUTH}}}), "docker login"),
        (json.dumps({"auths": {"HOST": {"auth": f"é{PASSWORD}"}}}), "is not base64"),
        (json.dumps({"auths": {"HOST": PASSWORD}}), "can't be read as Docker's settings"),
        (json.dumps({"credsStore": "absent"}), "docker-credential-absent"),
    ],
)
def test_bad_credentials_give_a_message_that_does_not_show_them(registry, docker, settings, says):
    write(docker, {"config.json": settings.replace("HOST", registry.host)})
    assert says in refused(f"{registry.host}/shop/nginx:1")


def test_an_image_that_cannot_be_read_fails_the_run_only_if_no_other_can(registry):
    assert "doesn't have it" in refused(f"{registry.host}/shop/nginx:2")
    assert "can't be reached" in refused(f"127.0.0.1:{free_port()}/shop/nginx:1")
    other = json.dumps(workload("other", image=f"{registry.host}/shop/nginx:2"))
    result = Checked("-", "--registry", input=f"{other}\n---\n" + manifests(image=f"{registry.host}/shop/nginx:1"))
    assert result.causes == ["wrong-stop-signal"]
    assert "shop/nginx:2 was not read from its registry" in result.output


def test_a_private_authority_is_trusted_where_docker_keeps_it(docker):
    with serving(docker, tls=True) as secure:
        name = secure.push("nginx:1", NGINX)
        write(docker, {"config.json": json.dumps({"auths": {f"https://{secure.host}": {"auth": AUTH}}})})
        assert "is not trusted" in refused(name)
        write(docker, {f"certs.d/{secure.host}/ca.crt": (docker / "ca.crt").read_bytes()})
        assert pulled(name).chains == ["nginx:TERM"]


def test_a_token_is_fetched_with_the_login_and_neither_follows_a_redirect(docker):
    """As on Docker Hub: another host gives tokens, and the layers come from a third."""
    with issuing(docker, f"Basic {AUTH}") as issuer:
        token = {"realm": f"{issuer.url}/token", "service": "test", "issuer": "test", "rootcertbundle": issuer.bundle}
        settings = {
            "auth": {"token": token},
            "storage": {"filesystem": {"rootdirectory": str(docker)}},
            "middleware": {"storage": [{"name": "redirect", "options": {"baseurl": issuer.url}}]},
        }
        with serving(docker, authorization=f"Bearer {issuer.token('nginx', 'pull', 'push')}", **settings) as hub:
            name = hub.push("nginx:1", NGINX)
            assert "docker login" in refused(name)
            write(docker, {"config.json": json.dumps({"auths": {hub.host: {"auth": AUTH}}})})
            assert pulled(name).chains == ["nginx:TERM"]
    assert issuer.logins_with_blobs == [None] * len(NGINX.blobs)


def test_a_hook_or_probe_command_that_the_image_lacks_is_found(registry):
    name = registry.push("shop/slim:1", OLD)
    assert pulled(name, lifecycle=hook("sleep", "10"), readinessProbe=run("sh", "-c", "test -f /up")).causes == []
    result = pulled(name, lifecycle=hook("bash", "-c", "sleep 10"), livenessProbe=run("curl", "localhost"))
    assert sorted(result.causes) == ["prestop-hook-fails", "probe-command-fails"]
    assert "has no bash" in result.text("prestop-hook-fails")
    assert "has no curl" in result.text("probe-command-fails")


def running(name, image_id):
    owner = workload(image=name)
    pods = [pod_of(owner, pod, statuses={"app": {"imageID": image_id}}) for pod in "ab"]
    objects = [node("n1", {"kubernetes.io/arch": "amd64"}), stored(owner), *pods]
    return Checked("-", "--registry", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def test_a_tag_that_has_moved_away_from_the_running_pods_is_found(registry):
    name, image_id = registry.push("shop/moved:1", OLD), f"{registry.host}/shop/moved@{OLD.digest}"
    assert "mutable-tag-drift" not in running(name, image_id).findings
    registry.push("shop/moved:1", NEW)
    result = running(name, image_id)
    assert "mutable-tag-drift" in result.causes
    assert OLD.digest[:19] in result.text("mutable-tag-drift") and NEW.digest[:19] in result.text("mutable-tag-drift")
    (step,) = result.findings["mutable-tag-drift"]["fix"]["patch"]
    assert step["value"] == f"{name}@{OLD.digest}"
    assert "mutable-tag-drift" not in running(step["value"], image_id).findings


def test_another_digest_of_the_same_build_is_no_drift(registry):
    before, repository = index(amd64=OLD, arm64=NEW), f"{registry.host}/shop/multi"
    registry.push("shop/multi:1", before)
    name = registry.push("shop/multi:1", index(amd64=OLD, arm64=ARM))
    same = (f"{repository}@{before.digest}", f"docker-pullable://{repository}@{OLD.digest}", digest_of(OLD.blobs[0]))
    for image_id in same:
        assert "mutable-tag-drift" not in running(name, image_id).findings
    registry.push("shop/multi:1", index(amd64=NEW, arm64=ARM))
    for image_id in same:
        assert "mutable-tag-drift" in running(name, image_id).causes
