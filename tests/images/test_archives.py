import random

import pytest
import zstandard

from tests.checks.scene import hook, run
from tests.cli.invoke import podwright
from tests.images.archives import PROGRAM, SYSTEM, Plain, image, index, layout, packed, saved, tar_of
from tests.images.project import IMAGE, Checked, manifests, write

START = {"srv/start.sh": "#!/bin/sh\nserve\n"}
SWALLOWED = "start.sh:TERM serve:-"


def read(folder, built, **container):
    write(folder, {"image.tar": tar_of(layout({IMAGE: built})), "web.yaml": manifests(**container)})
    return Checked(folder / "web.yaml", "--image", f"app={folder}/image.tar")


def starting(*layers, **options):
    return image(SYSTEM, *layers, Cmd=["/srv/start.sh"], **options)


FORMS = {
    "an OCI archive": lambda: tar_of(layout({IMAGE: starting(START)})),
    "an OCI folder": lambda: layout({IMAGE: starting(START)}),
    "zstd layers": lambda: tar_of(layout({IMAGE: starting(START, pack=zstandard.compress)})),
    "docker save": lambda: tar_of(saved({IMAGE: starting(START, pack=bytes)})),
    "docker save | gzip": lambda: packed(tar_of(saved({IMAGE: starting(START, pack=bytes)}))),
    "docker save, unpacked": lambda: saved({IMAGE: starting(START, pack=bytes)}),
    "one image of another name": lambda: tar_of(saved({"local:dev": starting(START)})),
    "several saved": lambda: tar_of(saved({"example.com/shop/app:0.9": image(), IMAGE: starting(START)})),
    "several by tag": lambda: tar_of(layout({"0.9": image(), "1.0": starting(START)})),
    "an index": lambda: tar_of(layout({IMAGE: index(unknown=image(), arm64=image(Cmd=["x"]), amd64=starting(START))})),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_finding(tmp_path, form):
    content = FORMS[form]()
    write(tmp_path / "image", content) if isinstance(content, dict) else write(tmp_path, {"image": content})
    result = Checked("-", "--image", f"app={tmp_path}/image", input=manifests())
    assert (result.chains, result.causes) == ([SWALLOWED], ["pid1-swallows-signal"])
    assert "/srv/start.sh:2" in result.text("pid1-swallows-signal")


def test_the_pods_architecture_chooses_from_an_index(tmp_path):
    built = index(amd64=image(Cmd=["intel"]), arm64=image(Cmd=["arm"], StopSignal="3"))
    assert read(tmp_path, built, pod={"nodeSelector": {"kubernetes.io/arch": "arm64"}}).chains == ["arm:QUIT"]


@pytest.mark.parametrize(
    ("layers", "chain"),
    [
        ([START, {"./srv/start.sh": "#!/bin/sh\nexec serve\n"}], "serve:TERM"),
        ([START, {"srv": None, "srv/other": "x"}], SWALLOWED),
        ([START, {"srv/.wh.start.sh": ""}], " ..."),
        ([START, {".wh.srv": ""}], " ..."),
        ([START, {"srv/.wh..wh..opq": ""}], " ..."),
        ([{**START, "srv/.wh..wh..opq": ""}], SWALLOWED),
        ([START, {".wh.srv": ""}, START], SWALLOWED),
        ([START, {"srv": "now a file"}], " ..."),
        ([{"opt/v1/start.sh": START["srv/start.sh"]}, {"srv": "->opt/v1"}], SWALLOWED),
        ([{"opt/real": START["srv/start.sh"], "srv/start.sh": "->../../../opt/real"}], SWALLOWED),
        ([{"opt/real": START["srv/start.sh"], "srv/start.sh": "=>opt/real"}], SWALLOWED),
        ([{"srv/start.sh": "->start.sh"}], " ..."),
    ],
)
def test_layers_are_stacked_with_their_whiteouts_and_links(tmp_path, layers, chain):
    assert read(tmp_path, starting(*layers)).chains == [chain]


def test_links_and_names_never_lead_out_of_the_image(tmp_path):
    outside = write(tmp_path, {"outside.sh": "#!/bin/sh\nserve\n"}) / "outside.sh"
    assert read(tmp_path, starting({"srv/start.sh": f"->{outside}", f"../..{tmp_path}/new": "x"})).chains == [" ..."]
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("shell", "chain"), [("dash", "sh:TERM serve:-"), ("busybox", "serve:TERM")])
def test_the_link_behind_sh_tells_whether_it_execs_unasked(tmp_path, shell, chain):
    built = image({f"bin/{shell}": PROGRAM, "bin/sh": f"->/bin/{shell}"}, Cmd=["/bin/sh", "-c", "serve"])
    assert read(tmp_path, built).chains == [chain]


TOOLS = {
    "usr/bin/curl": PROGRAM,
    "opt/bin/own": PROGRAM,
    "plain": Plain(PROGRAM),
    "bashy": "#!/bin/bash\n",
    "windows": "#!/bin/sh\r\n",
}


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (["curl", "localhost"], None),
        (["own"], None),
        (["sh", "-c", "test -f /up && curl localhost"], None),
        (["sh", "-c", "wget localhost || curl localhost"], None),
        (["/tools/check"], None),
        (["wget", "localhost"], "has no wget on its PATH"),
        (["/bin/bash", "-c", "true"], "has no /bin/bash"),
        (["sh", "-c", "sleep 1 && wget localhost"], "has no wget"),
        (["sh", "/absent.sh"], "has no /absent.sh"),
        (["/plain"], "is not executable"),
        (["/bashy"], "has no /bin/bash"),
        (["/windows"], "CRLF"),
    ],
)
def test_a_probe_or_hook_needs_its_program_in_the_image(tmp_path, command, says):
    built = image(SYSTEM, TOOLS, Cmd=["serve"], Env=["PATH=/opt/bin:/usr/bin:/bin"])
    volume = {
        "pod": {"volumes": [{"name": "t", "emptyDir": {}}]},
        "volumeMounts": [{"name": "t", "mountPath": "/tools"}],
    }
    result = read(tmp_path, built, readinessProbe=run(*command), lifecycle=hook(*command), **volume)
    for rule in ("probe-command-fails", "prestop-hook-fails"):
        assert says in result.text(rule) if says else rule not in result.findings


def test_fix_replaces_a_sleep_that_the_image_lacks(tmp_path):
    built = image(SYSTEM, {"bin/.wh.sleep": ""}, Cmd=["serve"])
    assert read(tmp_path, built, lifecycle=hook("sleep", "10")).causes == ["prestop-hook-fails"]
    arguments = (tmp_path / "web.yaml", "--image", f"app={tmp_path}/image.tar")
    Checked(*arguments, "--fix", "--include-review")
    assert Checked(*arguments).causes == []


def _altered(change):
    files = layout({IMAGE: starting(START)})
    layer = [name for name, content in files.items() if content.startswith(b"\x1f\x8b")][-1]
    return tar_of({name: content for name, content in (files | change(layer, files[layer])).items() if content})


DAMAGED = {
    "cut short": (lambda: FORMS["docker save"]()[:4000], "cut short"),
    "packed and cut short": (lambda: FORMS["docker save | gzip"]()[:300], "cut short"),
    "empty": (bytes, "not a tar archive"),
    "docker export": (lambda: tar_of(SYSTEM), "not `docker export`"),
    "a missing layer": (lambda: _altered(lambda name, _: {name: None}), "it lacks blobs/sha256/"),
    "a cut layer": (lambda: _altered(lambda name, content: {name: content[:60]}), "cut short"),
    "another layer": (lambda: _altered(lambda name, _: {name: packed(tar_of(SYSTEM))}), "doesn't match its digest"),
    "a bad index": (lambda: _altered(lambda *_: {"index.json": b'{"manifests": 1}'}), "index.json is not valid"),
    "no images": (lambda: tar_of({"manifest.json": "[]"}), "it has 0 images"),
    "other images": (lambda: tar_of(saved({"a:1": image(), "b:1": image(Cmd=["b"])})), "none is clearly"),
    "a layer with a cut tar": (
        lambda: tar_of(saved({IMAGE: starting({"a": "x", **START}, pack=lambda tar: tar[:1100])})),
        "cut short",
    ),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_archive_gives_one_message_and_exit_2(tmp_path, damage):
    content, says = DAMAGED[damage]
    write(tmp_path, {"image.tar": content()})
    result = podwright("check", "-", "--image", f"app={tmp_path}/image.tar", input=manifests())
    (message,) = result.stderr.splitlines()
    assert (result.exit_code, f"{tmp_path}/image.tar: " in message, says in message) == (2, True, True), message


def test_changed_bytes_never_give_a_traceback(tmp_path):
    chance, codes = random.Random(1), set()
    for form in ("docker save", "an OCI archive", "docker save | gzip", "zstd layers") * 10:
        content = bytearray(FORMS[form]())
        for at in chance.sample([at for at, byte in enumerate(content) if byte], 2):
            content[at] = chance.randrange(256)
        write(tmp_path, {"image.tar": bytes(content)})
        codes.add(podwright("check", "-", "--image", f"app={tmp_path}/image.tar", input=manifests()).exit_code)
    assert 2 in codes
