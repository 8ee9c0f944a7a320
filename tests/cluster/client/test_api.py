import json
import threading
import time

import pytest

from podwright.cluster.client.access import Target
from podwright.cluster.client.api import Api, ApiError
from podwright.cluster.client.kubeconfig import find_connection
from podwright.model.errors import PodwrightError
from tests.cluster.proxy import cut, forward, refuse, stall, trickle

pytestmark = pytest.mark.usefixtures("short_pauses")

NAMES = [f"item-{number:04}" for number in range(1100)]


@pytest.fixture(scope="module")
def path(lab):
    """Three pages, the first two large enough for the server to compress."""
    path = f"/api/v1/namespaces/{lab.create_namespace()}/configmaps"
    for name in NAMES:
        lab.request("POST", path, {"metadata": {"name": name}, "data": {"padding": "x" * 200}})
    return path


@pytest.fixture
def connect(kubeconfig, proxy):
    def connect(timeout=10, server=proxy.url):
        return Api(find_connection(Target(str(kubeconfig(server=server)))), timeout)

    return connect


def names(api, path):
    with api:
        return api.list(path, lambda raw: json.loads(bytes(raw))["metadata"]["name"]).items


def test_a_long_list_comes_in_gzipped_pages(connect, proxy, path):
    assert names(connect(), path) == NAMES
    assert [seen.encoding for seen in proxy.seen][:-1] == ["gzip", "gzip"]


@pytest.mark.parametrize("fault", [refuse(500), refuse(503), refuse(429), cut, refuse(200)])
def test_a_page_that_fails_is_asked_for_again(connect, proxy, path, fault):
    proxy.inject("continue=", fault)
    assert names(connect(), path) == NAMES
    assert len(proxy.seen) == 4


def test_a_first_page_that_is_cut_leads_to_no_page_of_its_moment(lab, connect, proxy, path):
    def cut_and_change(handler):
        cut(handler)
        lab.request("POST", path, {"metadata": {"name": "last"}})

    proxy.inject(path, cut_and_change)
    try:
        assert names(connect(), path) == [*NAMES, "last"]
    finally:
        lab.request("DELETE", f"{path}/last")


def test_the_next_page_is_asked_for_while_one_is_still_coming(connect, proxy, path):
    asked, in_time = threading.Event(), []

    def in_two_halves(handler):
        status, headers, body = handler.upstream()
        handler.answer(status, headers, body, send=len(body) // 2)
        in_time.append(asked.wait(5))
        handler.wfile.write(body[len(body) // 2 :])

    proxy.inject(path, in_two_halves, lambda handler: (asked.set(), forward(handler)))
    assert names(connect(), path) == NAMES
    assert in_time == [True]


def test_retry_after_is_obeyed(connect, proxy, path):
    proxy.inject("continue=", refuse(429, Retry_After="1"))
    started = time.monotonic()
    assert names(connect(), path) == NAMES
    assert time.monotonic() - started >= 1


def test_an_expired_continue_token_restarts_the_list(connect, proxy, path):
    proxy.inject("continue=", forward, refuse(410))
    assert names(connect(), path) == NAMES
    assert len(proxy.seen) == 6


def test_a_token_that_keeps_expiring_ends_in_one_unpaged_list(connect, proxy, path):
    proxy.inject("continue=", *[refuse(410)] * 10)
    assert names(connect(), path) == NAMES
    assert proxy.seen[-1].path.endswith("limit=0")


def test_one_stall_is_survived(connect, proxy, path):
    proxy.inject("continue=", stall)
    assert names(connect(timeout=2), path) == NAMES


@pytest.mark.parametrize(
    ("fault", "message"),
    [(refuse(500, "etcd is down"), "answered 500: etcd is down"), (cut, "cut short"), (refuse(403), "answered 403")],
)
def test_a_page_that_keeps_failing_gives_an_error_and_no_partial_list(connect, proxy, path, fault, message):
    proxy.inject("continue=", *[fault] * 20)
    with pytest.raises(PodwrightError, match=message):
        names(connect(), path)


@pytest.mark.parametrize(("fault", "message"), [(stall, "no answer in 0.2 s"), (trickle, "too slowly")])
def test_a_server_that_never_finishes_is_given_up_on(connect, proxy, path, fault, message):
    proxy.inject(path, *[fault] * 20)
    with pytest.raises(PodwrightError, match=message):
        names(connect(timeout=0.2), path)


def test_a_write_is_repeated_only_when_it_was_surely_not_carried_out(connect, proxy, space):
    path = f"/api/v1/namespaces/{space}/configmaps"

    def create(name, **options):
        with connect() as api:
            return api.request("POST", path, json.loads, body={"metadata": {"name": name}}, **options)

    proxy.inject(path, refuse(429))
    assert create("a")["metadata"]["uid"]
    proxy.inject(path, cut)
    with pytest.raises(PodwrightError, match="cut short"):
        create("b")
    proxy.inject(path, refuse(500))
    with pytest.raises(ApiError, match="500"):
        create("c")
    proxy.inject(path, refuse(429))
    with pytest.raises(ApiError, match="429"):
        create("d", attempts=1)
    assert names(connect(), path) == ["a", "b"]


def test_a_read_outlasts_a_restart_of_the_api_server(lab, connect, monkeypatch):
    monkeypatch.setattr("podwright.cluster.client.api._FIRST_PAUSE", 0.5)
    with connect(server=lab.server) as api:
        before = api.request("GET", "/version", json.loads)
        restart = threading.Thread(target=lab.restart_api_server)
        restart.start()
        time.sleep(0.2)
        try:
            assert api.request("GET", "/version", json.loads) == before
        finally:
            restart.join()
