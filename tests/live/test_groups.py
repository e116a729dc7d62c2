#!/usr/bin/env python3
"""The exec provider, and Cluster API set-ups beyond a plain MachineDeployment."""

import json
import sys

import machines
from bare_groups import LIMIT, MARK, annotations, bare_group, machine
from controlplane import ROOT, ApiError, program, wait_for
from objects import condition, node, resource, shape
from world import (
    ATOMIC,
    BEST_EFFORT_ATOMIC,
    CONFIG,
    SCALE_CONFIG,
    TIMEOUT,
    check,
    main,
    scenario,
)

NOTE = "provreq.x-k8s.io/orders"
OLD_VERSION = f"{machines.GROUP}/v1beta1"
EXAMPLE = ROOT / "conf" / "examples" / "exec-groups.py"
CAPACITY = {f"{machines.CAPACITY}/cpu": "4", f"{machines.CAPACITY}/memory": "16Gi"}


def exec_config(command, more=""):
    words = json.dumps(command)
    return CONFIG + f'node_groups = {{ provider = "exec"; command = {words}; {more} }};'


def example(w, name):
    return [sys.executable, str(EXAMPLE), f"--state={w.cluster.dir / name}.json",
            f"--kubeconfig={w.cluster.kubeconfig}", f"--kubectl={program('kubectl')}"]


def wrapped(w, name, on_resize):
    """The example, with these lines of Python in the place of a resize."""
    script = w.cluster.dir / f"{name}.py"
    script.write_text("import os, subprocess, sys, time\n"
                      f"real = {example(w, name)!r} + sys.argv[1:]\n"
                      "if sys.argv[1] == 'list': os.execv(real[0], real)\n" + on_resize)
    return [sys.executable, str(script)]


def node_names(w):
    return [n["metadata"]["name"] for n in w.cluster.call("GET", "/api/v1/nodes")["items"]]


def replicas(group):
    return group["spec"]["replicas"]


@scenario
def exec__the_example_brings_nodes(w):
    w.serve(exec_config(example(w, "plain")))
    w.verdict(w.ask("job", 2, shape("3"), ATOMIC), "granted", 40)
    check(node_names(w) == ["small-0001", "small-0002"], f"the nodes are {node_names(w)}")


@scenario
def exec__a_call_that_hangs_after_its_work_is_not_bought_twice(w):
    hangs = wrapped(w, "hangs", "subprocess.run(real)\n"
                    "if not os.path.exists(__file__ + '.hung'):\n"
                    "    open(__file__ + '.hung', 'w').close()\n"
                    "    time.sleep(600)\n")
    w.serve(exec_config(hangs, 'time_limit = "5s";'))
    w.verdict(w.ask("job", 1, shape("3"), ATOMIC), "granted", 40)
    check("may have failed" in w.log(), "the time limit was not reported")
    check(node_names(w) == ["small-0001"], f"the nodes are {node_names(w)}")


@scenario
def exec__a_refusal_reaches_the_request(w):
    w.serve(exec_config(wrapped(w, "no", 'print(\'{"result":"refused","message":"no quota"}\')')))
    asked = w.ask("job", 1, class_name=ATOMIC, noRetry="true")
    w.verdict(asked, "failed")
    check("no quota" in condition(w.get(asked), "Failed")["message"], "the cause is not named")


@scenario
def capi__a_machine_set_grows_from_its_infrastructure_template(w):
    w.create(resource(f"{machines.INFRASTRUCTURE}/v1beta2", "TestMachineTemplate", "eight",
                      "default"))
    w.cluster.call("PATCH", f"/apis/{machines.INFRASTRUCTURE}/v1beta2/namespaces/default/"
                   "testmachinetemplates/eight",
                   {"status": {"capacity": {"cpu": "8", "memory": "8Gi"}}},
                   "application/merge-patch+json")
    bare_group(w, "MachineDeployment", "bad", {**CAPACITY, **dict.fromkeys(LIMIT, "many")})
    foreign = bare_group(w, "MachineDeployment", "foreign", LIMIT | CAPACITY, clusterName="other")
    group = bare_group(w, "MachineSet", "set", LIMIT, template={"spec": {"infrastructureRef": {
        "apiGroup": machines.INFRASTRUCTURE, "kind": "TestMachineTemplate", "name": "eight"}}})
    w.serve(CONFIG + 'node_groups = { provider = "cluster-api"; cluster_name = "test";'
            f' namespace = "default"; kubeconfig = "{w.cluster.kubeconfig}"; }};')
    w.verdict(w.ask("job", 12, class_name=BEST_EFFORT_ATOMIC), "granted")
    check((replicas(w.get(group)), replicas(w.get(foreign))) == (2, 0), "want 2 nodes of the set")
    check("default/bad is skipped" in w.log(), "the bad group was not reported")


@scenario
def capi__a_request_deleted_while_down_is_given_back(w):
    group = bare_group(w, "MachineSet", "pool", LIMIT | CAPACITY, replicas=1)
    old = machine("old", group, "provreq-1", status={"nodeRef": {"name": "elsewhere"}})
    w.cluster.call("POST", f"{machines.ROOT}/machines", old)
    w.create(node("elsewhere"))
    controller = w.serve(SCALE_CONFIG)
    asked = w.ask("job", 3, shape("4"), ATOMIC)
    w.expect(group, replicas, 3)
    new = w.create(machine("new", group))
    controller.terminate()
    controller.wait(TIMEOUT)
    w.delete(asked)
    w.serve(SCALE_CONFIG)
    w.expect(group, replicas, 1)
    check(not json.loads(annotations(w.get(group))[NOTE])["orders"], "the order stayed")
    check(MARK in annotations(w.get(new)), "the machine that was bought is not marked")
    check(MARK not in annotations(w.get(old)), "a stale mark stayed")


@scenario
def capi__a_leftover_mark_goes_and_that_of_another_stays(w):
    settled = bare_group(w, "MachineSet", "settled", LIMIT, replicas=2)
    shrinking = bare_group(w, "MachineSet", "shrinking", LIMIT)
    leftover, *staying = (w.create(made) for made in (
        machine("leftover", settled, "provreq-1"), machine("theirs", settled, "yes"),
        machine("leaving", shrinking, "provreq-1")))
    w.serve(SCALE_CONFIG)
    w.expect(leftover, lambda obj: MARK in annotations(obj), False)
    check(all(MARK in annotations(w.get(made)) for made in staying), "too many marks came off")


@scenario
def capi__of_several_clusters_only_a_provider_id_tells_which_this_is(w):
    near, far = (bare_group(w, "MachineSet", name, LIMIT | CAPACITY, clusterName=name, replicas=1)
                 for name in ("near", "far"))
    for group in (near, far):
        name = group["metadata"]["name"]
        w.cluster.call("POST", f"{machines.ROOT}/machines", machine(
            name, group, spec={"clusterName": name, "providerID": f"cloud://{name}/n0"},
            status={"nodeRef": {"name": "n0"}}))
    n0 = w.create(node("n0"))
    w.serve(SCALE_CONFIG)
    asked = w.ask("job", 2, shape("4"), BEST_EFFORT_ATOMIC)
    w.verdict(asked, "refused")
    check("set cluster_name" in condition(w.get(asked), "Provisioned")["message"], "no remedy")
    w.cluster.patch(n0, {"spec": {"providerID": "cloud://near/n0"}})
    w.verdict(asked, "granted")
    check((replicas(w.get(near)), replicas(w.get(far))) == (2, 1), "want one node of near")


def denies(w, group):
    try:
        w.cluster.patch(group, {"spec": {"replicas": 0}}, "?dryRun=All")
    except ApiError:
        return True
    return False


@scenario
def capi__marks_come_off_if_shrinking_is_refused(w):
    group = bare_group(w, "MachineSet", "pool", LIMIT | CAPACITY)
    w.serve(SCALE_CONFIG)
    asked = w.ask("job", 1, shape("4"), ATOMIC)
    w.expect(group, replicas, 1)
    bought = w.create(machine("bought", group))
    admission = "/apis/admissionregistration.k8s.io/v1/validatingadmission"
    metadata = {"name": "no-shrinking"}
    w.cluster.call("POST", admission + "policies", {"metadata": metadata, "spec": {
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [machines.GROUP], "apiVersions": ["*"], "operations": ["UPDATE"],
            "resources": ["machinesets"]}]},
        "validations": [{"expression": "object.spec.replicas >= oldObject.spec.replicas"}]}})
    w.cluster.call("POST", admission + "policybindings", {"metadata": metadata, "spec": {
        "policyName": "no-shrinking", "validationActions": ["Deny"]}})
    try:
        check(wait_for(lambda: denies(w, group), TIMEOUT), "the policy did not take effect")
        w.delete(asked)
        check(wait_for(lambda: "was refused" in w.log(), TIMEOUT), "no refusal was logged")
        w.expect(bought, lambda obj: MARK in annotations(obj), False)
    finally:
        w.cluster.call("DELETE", admission + "policybindings/no-shrinking")
    w.expect(group, replicas, 0, 40)
    check(MARK in annotations(w.get(bought)), "the machine is not marked")


@scenario
def capi__two_shards_grow_one_group(w):
    pool = w.group("pool")
    for prefix in ("a-", "b-"):
        w.serve(SCALE_CONFIG, prefix)
    burst = [w.ask(f"{prefix}{i}", 1, shape("4"), prefix + ATOMIC)
             for i in range(3) for prefix in ("a-", "b-")]
    for asked in burst:
        w.verdict(asked, "granted", 40)
    check(pool.largest == 6, f"the group grew to {pool.largest}, not 6")


@scenario
def capi__a_machine_pool_at_the_older_version(w):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    crd = w.create(resource(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"machinepools.{machines.GROUP}",
        spec={"group": machines.GROUP, "scope": "Namespaced",
              "names": {"kind": "MachinePool", "plural": "machinepools"},
              "versions": [{"name": "v1beta1", "served": True, "storage": True,
                            "schema": {"openAPIV3Schema": schema}}]}))
    try:
        wait_for(lambda: w.cluster.exists(f"/apis/{OLD_VERSION}/machinepools"), TIMEOUT)
        group = bare_group(w, "MachinePool", "pool", LIMIT | CAPACITY, OLD_VERSION)
        w.serve(SCALE_CONFIG)
        asked = w.ask("job", 1, shape("4"), ATOMIC)
        w.expect(group, replicas, 1)
        w.create(node("member", providerID="cloud:///zone-a/i-1"))
        w.cluster.patch(group, {"spec": {"providerIDList": ["cloud://i-1"]}})
        w.reason(asked, "Provisioned", "CapacityIsProvisioned")
    finally:
        w.delete(crd)


if __name__ == "__main__":
    main(__doc__)
