"""One fault in the words of several clients, and the same words about something else."""

import pytest

from tests.checks.rules.dependencies.test_dependencies import (
    ADDRESS,
    DEPENDENCY,
    again,
    backend,
    cause,
    crashing,
    failing,
    ready,
)
from tests.checks.scene import ago, env, pod_of, service, stored, workload

EXPIRED = "x509: certificate has expired or is not yet valid"
PORTS = {"mysql": 3306, "postgres": 5432, "mongo": 27017, "redis": 6379, "rabbitmq": 5672, "kafka": 9092}
PORTS |= {"nats": 4222, "zookeeper": 2181}


def given(server):
    return env(**{f"{server.upper()}_ADDR": f"{server}:{PORTS[server]}"})


@pytest.mark.parametrize(
    ("server", "line", "says"),
    [
        ("postgres", "Error: SASL: SCRAM-SERVER-FIRST-MESSAGE: client password must be a string", "credentials"),
        ("mongo", "auth error: sasl conversation error: unable to authenticate using mechanism", "credentials"),
        ("redis", "panic: ERR invalid password", "credentials"),
        ("rabbitmq", "NOT_ALLOWED - access to vhost 'mail' refused for user 'api'", "privilege"),
        ("kafka", "TopicAuthorizationException: Not authorized to access topics: [orders]", "privilege"),
    ],
)
def test_a_refused_login_is_named(server, line, says):
    cause(*backend(server, PORTS[server]), *crashing(line, env=given(server)), rule=DEPENDENCY, says=[says])


@pytest.mark.parametrize(
    ("server", "line"),
    [
        ("kafka", "kafka.errors.NoBrokersAvailable: NoBrokersAvailable"),
        ("nats", "nats: no servers available for connection"),
        ("zookeeper", "kafka.zookeeper.ZooKeeperClientTimeoutException: Timed out waiting for connection"),
        ("rabbitmq", "pika.exceptions.AMQPConnectionError"),
        ("postgres", "panic: pq: the database system is starting up"),
        ("postgres", "ping: driver: bad connection"),
        ("mysql", "OperationalError: (2006, 'MySQL server has gone away')"),
    ],
)
def test_an_error_without_an_address_leads_to_the_server_that_is_down(server, line):
    scene = [*backend(server, PORTS[server], up=False), *crashing(line, env=given(server))]
    cause(*scene, rule="workload-down", on=server)


@pytest.mark.parametrize(
    ("server", "line"),
    [
        ("redis", "OOM command not allowed when used memory > 'maxmemory'."),
        ("postgres", 'pq: could not extend file "base/1/2": No space left on device'),
        ("mysql", "Error 1114 (HY000): The table 'orders' is full"),
    ],
)
def test_a_full_server_is_the_cause_while_its_callers_say_so(server, line):
    full = backend(server, PORTS[server])
    cause(*full, *ready(again(line), env=given(server)), rule=DEPENDENCY, on=server, says=["no room left"])
    assert not failing(*full, *ready(again(line, last=900), env=given(server)))


@pytest.mark.parametrize(
    "line",
    [
        "WARN Access denied for user 'alice' to /admin",
        "WARN Login failed for user 'alice'.",
        "WARN too many connections from 203.0.113.7",
        'WARN assign failed: role "editor" does not exist',
        "WARN login of wrongpass@example.com rejected",
        "WARN GET /login?next=noauth 302",
    ],
)
def test_a_program_that_turns_its_own_users_away_is_healthy(line):
    assert not failing(*backend(), *ready(again(line), env=env(DB_HOST="mysql")))


def test_a_call_that_the_program_did_without_does_not_explain_its_crash():
    def scene(remark):
        log = f"GET http://cart:7070/: connection refused{remark}\npanic: index out of range"
        return [*backend("cart", 7070, up=False), *crashing(log)]

    cause(*scene(""), rule="workload-down", on="cart")
    cause(*scene(", using defaults"), rule="crash-loop")


def test_a_name_among_its_users_own_hosts_is_no_missing_service():
    bare = "getaddrinfo ENOTFOUND test"
    cause(*backend(), *ready(again(bare)), rule=ADDRESS, severity="warning")
    assert not failing(*backend(), *ready(again("getaddrinfo ENOTFOUND hooks.example.com") + again(bare)))


def refused(times=12, age=1800, **fields):
    cart = workload("cart", replicas=1, **fields)
    log = "".join(f"{ago(back)} connect ECONNREFUSED cart:80\n" for back in range(times, 0, -1))
    return [stored(cart), stored(service("cart")), pod_of(cart, "cart-0", age=age), *ready(log)]


def test_ready_pods_that_refuse_every_call_on_an_unprobed_port_are_not_clean():
    scene = refused(readinessProbe=None)
    cause(*scene, rule="service-wrong-port", on="cart", severity="warning", says=["no probe tests port 8080"])


@pytest.mark.parametrize("twin", [{}, {"readinessProbe": None, "age": 30}, {"readinessProbe": None, "times": 3}])
def test_a_probe_that_passes_or_a_start_or_a_few_refusals_clear_the_port(twin):
    assert not failing(*refused(**twin))


def steadily(line, times=12):
    return "".join(f"{ago(back)} {line}\n" for back in range(times, 0, -1))


@pytest.mark.parametrize(
    ("variables", "line", "rule", "severity"),
    [
        (env(PAY_URL="https://pay.example.com"), 'Get "https://pay.example.com/": ' + EXPIRED, DEPENDENCY, "error"),
        (env(DB_HOST="db.example.com"), "Can't connect to MySQL server on 'db.example.com'", DEPENDENCY, "warning"),
        (env(DB_HOST="db.example.com"), "getaddrinfo ENOTFOUND db.example.com", "dns-lookup-fails", "warning"),
    ],
)
def test_steady_failures_of_a_ready_pod_count_for_an_outside_address_that_it_is_given(variables, line, rule, severity):
    cause(*ready(steadily(line), env=variables), rule=rule, severity=severity)
    assert not failing(*ready(steadily(line, 3), env=variables))
    assert not failing(*ready(steadily(line)))


def test_an_outside_api_that_times_out_is_no_finding():
    log = steadily('Post "https://pay.example.com/": context deadline exceeded')
    assert not failing(*ready(log, env=env(PAY_URL="https://pay.example.com")))


def test_a_client_that_wants_tls_of_a_server_without_it():
    api = crashing("panic: pq: SSL is not enabled on the server", env=given("postgres"))
    cause(*backend("postgres", 5432), *api, rule=DEPENDENCY, says=["without the TLS"])


def test_a_ready_program_that_keeps_running_out_of_its_own_memory():
    line = "java.lang.OutOfMemoryError: Metaspace"
    cause(*ready(again(line)), rule="out-of-memory", severity="warning", says=["Metaspace"])
    assert not failing(*ready(again(line, last=900)))
    assert not failing(*ready(again(f"feign.FeignException: [500] {line}")))
