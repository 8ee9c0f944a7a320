import pytest
from click.testing import CliRunner

from podwright.cli.group import podwright

URL = "--url=https://guard.example:8443"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "either --url"),
        ([URL, "--service=guard"], "either --url"),
        (["--url=http://guard.example"], "https://HOST:PORT"),
        (["--url=https://guard.example:99999"], "https://HOST:PORT"),
        (["--url=https://guard.example/hook"], "no path"),
        ([URL, "--namespace-selector=a in (b"], "--namespace-selector"),
        ([URL, "--namespace-selector=size>3"], "compare numbers"),
        ([URL, "--caller-deadline=upgrader"], "USER=DURATION"),
        ([URL, "--certificate-lifetime=1s"], "at least"),
    ],
)
def test_a_bad_flag_is_named_before_any_cluster_is_asked(flags, words):
    result = CliRunner().invoke(podwright, ["guard", "--kubeconfig=/nonexistent", *flags])
    assert (result.exit_code, words in result.stderr) == (2, True), result.output
