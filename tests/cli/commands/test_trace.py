import json

import pytest

import podwright as library
from tests.checks.rules.traffic.objects import (
    ALB,
    annotated,
    caller,
    gateway,
    ingress,
    inside,
    pods_of,
    policy,
    route,
    running,
    sleeping,
)
from tests.checks.scene import died, env, failing, pod_of, service, stored, thing, workload
from tests.cli.invoke import podwright

WEB = workload(), service()
URL = "https://shop.example.com/cart"


@pytest.fixture
def file_of(tmp_path):
    def write(objects):
        (path := tmp_path / "input.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return path

    return write


@pytest.fixture
def trace(file_of):
    def run(objects, *args):
        result = podwright("trace", "-f", file_of(objects), "-o", "json", *args)
        return result.exit_code, json.loads(result.stdout)["hops"]

    return run


def test_a_url_is_followed_from_its_gateway_to_a_container(trace):
    code, hops = trace([*WEB, gateway(), route()], URL)
    assert (code, [hop["step"] for hop in hops]) == (0, ["gateway", "route", "service", "endpoints", "ingress", "port"])
    assert {hop["ok"] for hop in hops} == {True}


@pytest.mark.parametrize(
    ("objects", "args", "step", "subject"),
    [
        ([*WEB, gateway(), route(parent={"sectionName": "x"})], [URL], "gateway", "Gateway/default/edge"),
        ([*WEB, ingress(path="/car")], [URL], "route", "Ingress/default/front"),
        ([*WEB, ingress(to="webs")], [URL], "service", "Service/default/webs"),
        ([*WEB, ingress(port=81)], ["deploy/web"], "service", "Service/default/web"),
        (WEB, ["svc/web:81"], "service", "Service/default/web"),
        ([workload(), service(selector={"app": "wbe"})], ["svc/web"], "endpoints", "Service/default/web"),
        ([*failing(workload(), died()), stored(service())], ["web:80"], "endpoints", "Deployment/default/web"),
        ([*WEB, ingress(), policy(ingress=[])], ["ing/front"], "ingress", "NetworkPolicy/default/guard"),
        (
            [workload(), service(ports=[{"port": 80, "targetPort": "www"}])],
            ["svc/web"],
            "port",
            "Deployment/default/web",
        ),
        (
            [*WEB, caller(), policy("api", egress=[])],
            ["http://web", "--from", "deploy/api"],
            "dns",
            "NetworkPolicy/default/guard",
        ),
        (
            [*WEB, inside("shop", caller()), policy(ingress=[{"from": pods_of("api")}])],
            ["web.default.svc", "--from", "Deployment/shop/api"],
            "ingress",
            "NetworkPolicy/default/guard",
        ),
        (
            [*running(workload()), stored(service(internalTrafficPolicy="Local")), *running(caller(), "n3")],
            ["svc/web", "--from", "deploy/api"],
            "endpoints",
            "Deployment/default/web",
        ),
    ],
)
def test_the_first_hop_that_breaks_is_marked(trace, objects, args, step, subject):
    code, hops = trace(objects, *args)
    assert (code, [(hop["step"], hop["object"]) for hop in hops if hop["first_break"]]) == (1, [(step, subject)])


def test_pods_that_are_down_come_with_their_cause(trace):
    _, hops = trace([*failing(workload(), died()), stored(service())], "svc/web")
    assert hops[1]["evidence"][0].startswith("crash-loop on Deployment/default/web")


@pytest.mark.parametrize(
    ("url", "chosen"),
    [("shop.example.com/cart/1", "cart"), ("shop.example.com/carts", "root"), ("eu.example.com/cart", "wild")],
)
def test_the_most_specific_rule_is_taken(trace, url, chosen):
    routes = (
        ingress(name="root"),
        ingress(name="cart", path="/cart"),
        ingress(name="wild", host="*.example.com", path="/cart"),
    )
    _, hops = trace([*WEB, *routes], url)
    assert [hop["object"] for hop in hops if hop["step"] == "route"] == [f"Ingress/default/{chosen}"]


def said(hops, step):
    return [(hop["object"].rpartition("/")[2], hop["ok"]) for hop in hops if hop["step"] == step]


def two_listeners(**https):
    edge = gateway(**https)
    edge["spec"]["listeners"].append({"name": "http", "port": 80, "protocol": "HTTP"})
    return edge


@pytest.mark.parametrize(("url", "chosen"), [(URL, "front"), ("http://shop.example.com/cart", "plain")])
def test_a_url_reaches_only_the_routes_of_its_listener(trace, url, chosen):
    plain = route(parent={"sectionName": "http"}, matches=[{"path": {"value": "/cart"}}])
    plain["metadata"]["name"] = "plain"
    _, hops = trace([*WEB, two_listeners(), route(parent={"sectionName": "https"}), plain], url)
    assert said(hops, "route") == [(chosen, True)]


@pytest.mark.parametrize(
    ("url", "ok", "says"),
    [
        ("http://shop.example.com", False, "goes to listener http"),
        ("https://shop.example.org", False, "goes to listener http"),
        ("https://shop.example.com:8443", None, "no listener on port 8443, only 443"),
    ],
)
def test_a_host_or_a_port_that_the_routes_listener_lacks_is_not_ok(trace, url, ok, says):
    front = route(parent={"sectionName": "https"})
    front["spec"]["hostnames"].append("shop.example.org")
    _, hops = trace([*WEB, two_listeners(hostname="*.example.com"), front], url)
    assert (said(hops, "gateway"), says in hops[0]["reason"]) == ([("edge", ok)], True)


def test_a_route_is_shown_with_the_host_that_was_asked_for(trace):
    front = route()
    front["spec"]["hostnames"].insert(0, "admin.example.com")
    assert "It sends shop.example.com/ to" in trace([*WEB, gateway(), front], URL)[1][1]["reason"]


@pytest.mark.parametrize(("backend", "code"), [({"weight": 0}, 1), ({"group": "multicluster.x-k8s.io"}, 2)])
def test_a_rule_that_sends_to_no_service_is_not_clean(trace, backend, code):
    assert trace([*WEB, gateway(), route(**backend)], URL)[0] == code


@pytest.mark.parametrize(
    ("cls", "path", "matches"),
    [("alb", "/", False), ("gce", "/ca", False), ("alb", "/*t", True), ("gce", "/*", True), ("traefik", "/ca", True)],
)
def test_a_cloud_balancer_takes_an_implementation_specific_path_whole(trace, cls, path, matches):
    front = ingress(cls=cls, path=path)
    front["spec"]["rules"][0]["http"]["paths"][0]["pathType"] = "ImplementationSpecific"
    assert said(trace([*WEB, front], URL)[1], "route") == [("front", matches)]


def test_nginx_matches_a_pattern_in_any_case(trace):
    front = ingress(cls="nginx", path="/Cart(/|$)", annotations={"nginx.ingress.kubernetes.io/use-regex": "true"})
    assert trace([*WEB, front], URL)[0] == 0


def test_a_routes_host_is_not_taken_for_a_service_and_its_namespace(trace):
    assert said(trace([*WEB, ingress(host="web.default")], "http://web.default")[1], "route") == [("front", True)]


@pytest.mark.parametrize(("name", "checks"), [("front", []), ("one", [("one", True)]), ("two", [("two", True)])])
def test_a_path_has_the_health_check_of_its_own_balancer_only(trace, name, checks):
    balanced = (ingress(cls="alb", name=each, annotations=ALB) for each in ("one", "two"))
    assert said(trace([*WEB, ingress(), *balanced], f"ing/{name}")[1], "balancer") == checks


@pytest.mark.parametrize(("cls", "ways"), [("nginx", ["cart", "front"]), ("traefik", ["cart"]), ("", ["cart"])])
def test_each_controller_that_has_the_host_chooses_among_its_own_rules(trace, cls, ways):
    _, hops = trace([*WEB, ingress(name="cart", path="/cart"), ingress(cls=cls)], URL)
    assert sorted(name for name, _ in said(hops, "route")) == ways


def test_a_route_without_a_parent_gets_no_request(trace):
    orphan = route()
    del orphan["spec"]["parentRefs"]
    assert said(trace([*WEB, gateway(), orphan], URL)[1], "gateway") == [("front", False)]


def test_a_parent_that_refuses_a_route_is_shown_with_the_one_that_takes_it(trace):
    front = route()
    front["spec"]["parentRefs"].append({"name": "edge", "sectionName": "x"})
    _, hops = trace([*WEB, gateway(), front], URL)
    assert [hop["evidence"] for hop in hops[:2]] == [[], ["Through Gateway edge it is attached all the same."]]


def test_a_named_port_may_be_an_injected_containers(trace):
    owner = workload()
    pod = pod_of(owner, "web-0")
    proxy = {"name": "proxy", "image": "proxy:1", "ports": [{"name": "mesh", "containerPort": 4143}]}
    pod["spec"] = pod["spec"] | {"containers": [*pod["spec"]["containers"], proxy]}
    _, hops = trace([stored(owner), pod, stored(service(ports=[{"port": 80, "targetPort": "mesh"}]))], "svc/web")
    assert "Its pods declare port 4143" in hops[-1]["reason"]


def test_pods_without_the_named_port_are_only_left_out(trace):
    old = workload(ports=None, readinessProbe=None)
    old["metadata"]["name"] = "old"
    assert sorted(said(trace([*WEB, old], "svc/web")[1], "port")) == [("old", True), ("web", True)]


@pytest.mark.parametrize(("domain", "lookups"), [("cluster.local", []), ("cluster.lokal", [("web", None)])])
def test_another_cluster_domain_is_not_taken_on_trust(trace, domain, lookups):
    assert said(trace(WEB, f"web.default.svc.{domain}")[1], "dns") == lookups


def test_a_policy_of_another_kind_may_isolate_pods_too(trace):
    scene = [*WEB, thing("CiliumNetworkPolicy", "more", "cilium.io/v2")]
    assert said(trace(scene, "svc/web")[1], "ingress") == [("web", None)]


def alias(to):
    return thing("Service", "alias", spec={"type": "ExternalName", "externalName": to})


@pytest.mark.parametrize(
    ("to", "target", "code", "says"),
    [
        ("web.default.svc.cluster.local", "svc/alias", 0, "declares port 8080"),
        ("web.default.svc.cluster.local.", "alias:81", 1, "no port 81"),
        ("web.default", "svc/alias", 2, "without search domains"),
        ("alias.default.svc.cluster.local", "svc/alias", 2, "another alias"),
        ("db.example.com", "svc/alias", 2, "outside the input"),
    ],
)
def test_an_alias_is_followed_as_far_as_the_input_goes(trace, to, target, code, says):
    exit_code, hops = trace([*WEB, caller(), alias(to)], target, "--from", "deploy/api")
    assert (exit_code, says in hops[-1]["reason"], "port 0" in hops[0]["reason"]) == (code, True, False)


def test_a_headless_service_forwards_no_port(trace):
    scene = [workload(), caller(), service(clusterIP="None", ports=[{"port": 80, "targetPort": 8080}])]
    assert "on port 8080" in trace(scene, "svc/web", "--from", "deploy/api")[1][0]["reason"]
    _, hops = trace(scene, "svc/web:80")
    assert (hops[0]["evidence"], hops[-1]["ok"]) == (["Nothing forwards its port 80 to the targetPort, 8080."], None)


@pytest.mark.parametrize(
    ("pod", "governing", "ok"),
    [("web-1", "web", True), ("web-2", "web", False), ("web-0", "x", False), ("a", "web", None)],
)
def test_a_pods_own_name_needs_that_pod(trace, pod, governing, ok):
    scene = [workload(kind="StatefulSet", spec={"serviceName": governing}), service(clusterIP="None")]
    assert said(trace(scene, f"{pod}.web.default.svc:8080")[1], "dns") == [("web", ok)]


def test_a_pod_that_is_not_ready_has_no_name_though_its_fellows_are(trace):
    owner = workload(kind="StatefulSet", spec={"serviceName": "web"})
    scene = [*running(owner, "n1"), pod_of(owner, "web-1", ready=False), stored(service(clusterIP="None"))]
    assert [trace(scene, f"web-{each}.web.default.svc:8080")[0] for each in (0, 1)] == [0, 1]


@pytest.mark.parametrize(("cidr", "code"), [("10.1.0.0/16", 0), ("10.2.0.0/16", 1)])
def test_egress_to_a_service_without_a_selector_is_judged_as_check_does(trace, file_of, cidr, code):
    endpoints = thing(
        "EndpointSlice",
        "web-1",
        "discovery.k8s.io/v1",
        metadata={"labels": {"kubernetes.io/service-name": "web"}},
        addressType="IPv4",
        endpoints=[{"addresses": ["10.1.1.1"]}],
        ports=[{"port": 80}],
    )
    rules = [{"ports": [{"port": 53, "protocol": "UDP"}]}, {"to": [{"ipBlock": {"cidr": cidr}}]}]
    scene = [caller(), thing("Service", "web", spec={"ports": [{"port": 80}]}), endpoints, policy("api", egress=rules)]
    assert trace(scene, "svc/web", "--from", "deploy/api")[0] == code
    assert ("network-policy-blocks" in podwright("check", file_of(scene)).stdout) == bool(code)


@pytest.mark.parametrize(
    ("listed", "slices", "ok"), [("addresses", 0, True), ("notReadyAddresses", 0, False), ("addresses", 1, False)]
)
def test_endpoints_stand_in_for_absent_endpoint_slices(trace, listed, slices, ok):
    older = thing("Endpoints", "web", "v1", subsets=[{listed: [{"ip": "10.0.0.7"}], "ports": [{"port": 8080}]}])
    empty = thing("EndpointSlice", "web-1", metadata={"labels": {"kubernetes.io/service-name": "web"}})
    _, hops = trace([stored(each) for each in (service(selector={}), older, *[empty] * slices)], "svc/web")
    assert [hop["ok"] for hop in hops if hop["step"] == "endpoints"] == [ok]


def test_a_manifest_without_replicas_promises_no_endpoint(trace):
    assert said(trace([workload(replicas=0), service()], "svc/web")[1], "endpoints") == [("web", None)]


def test_a_path_that_leaves_the_input_is_incomplete(trace):
    code, hops = trace([ingress()], URL)
    assert (code, hops[-1]["ok"]) == (2, None)


def test_a_policy_of_another_kind_leaves_the_answer_open(trace, file_of):
    scene = [*WEB, ingress(), policy(ingress=[]), thing("CiliumNetworkPolicy", "more", "cilium.io/v2")]
    assert [hop["ok"] for hop in trace(scene, URL)[1] if hop["step"] == "ingress"] == [None]
    assert podwright("check", file_of(scene)).exit_code == 0


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["https://other.example.org"], "there is shop.example.com"),
        (["http://web:http"], "no valid URL"),
        (["svc/gone"], "no such Service"),
        (["web.shop.svc"], "in namespace shop; there is Service/default/web"),
        (["svc/web", "--from", "api"], "as in deploy/api"),
        (["svc/web", "--from", "svc/web"], "must be a workload"),
        (["deploy/api"], "no Service in the input selects"),
    ],
)
def test_a_target_that_cannot_be_followed_gets_one_message(file_of, args, says):
    result = podwright("trace", "-f", file_of([*WEB, caller(), ingress()]), *args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert says in result.stderr


@pytest.mark.parametrize("output", ["text", "json", "html"])
def test_every_format_names_the_break_and_none_a_login_or_markup(file_of, output):
    file = file_of([*WEB, ingress(to="web<b>")])
    shown = podwright("trace", "-f", file, "-o", output, "https://me:hunter2@shop.example.com/?key=hunter2").stdout
    assert "hunter2" not in shown
    assert ("Service/default/web&lt;b&gt;" if output == "html" else "Service/default/web<b>") in shown


@pytest.mark.parametrize("output", ["text", "json", "html"])
@pytest.mark.parametrize("teller", ["gateway", "route"])
def test_a_secret_value_that_a_condition_repeats_is_masked(file_of, output, teller):
    def refusing(kind):
        return [{"type": kind, "status": "False", "reason": "Invalid", "message": "upstream refused plumtree"}]

    parent = {"name": "edge", "namespace": "infra"}
    edge, front = inside("infra", gateway(allowedRoutes={"namespaces": {"from": "All"}})), route(parent=parent)
    if teller == "gateway":
        edge = stored(edge, conditions=refusing("Programmed"))
    else:
        front = stored(front, parents=[{"parentRef": parent, "conditions": refusing("Accepted")}])
    file = file_of([workload(env=env(DB_PASSWORD="plumtree")), service(), edge, front])
    shown = podwright("trace", "-f", file, "-o", output, URL).stdout
    assert "[redacted]" in shown and "plumtree" not in shown


def test_the_library_gives_what_the_command_prints(file_of):
    file = file_of([*WEB, caller(), policy(ingress=[])])
    result = library.trace(library.load(file), "svc/web", caller="deploy/api")
    assert result.paths[0].broken.step == "ingress"
    assert (
        library.to_json(result) + "\n"
        == podwright("trace", "-f", file, "svc/web", "--from", "deploy/api", "-o", "json").stdout
    )


def test_a_cluster_and_its_snapshot_give_the_same_path(control_plane, namespace, tmp_path):
    host, saved = f"{namespace}.example.com", tmp_path / "saved.json"
    checked = {"alb.ingress.kubernetes.io/healthcheck-path": "/healthz"}
    objects = [
        sleeping(70, replicas=0),
        annotated(service(), **checked),
        ingress(cls="alb", host=host, annotations=ALB),
    ]
    control_plane.apply([*objects, policy(ingress=[{"ports": [{"port": 80}]}])], namespace=namespace)
    live = podwright("trace", "--kubeconfig", control_plane.kubeconfig, f"https://{host}/", "-o", "json")
    podwright("snapshot", "--kubeconfig", control_plane.kubeconfig, "-n", namespace, saved)
    hops, again = (
        json.loads(each.stdout)["hops"] for each in (live, podwright("trace", "-f", saved, host, "-o", "json"))
    )
    assert [hop["step"] for hop in hops if hop["ok"] is False] == ["endpoints", "ingress"]
    assert "GET /healthz" in hops[1]["reason"]
    assert [hop["reason"] for hop in again] == [hop["reason"] for hop in hops]
