"""Seeded small clusters and pod templates that use every kind of placement rule."""

import random

from objects import GPU, HOSTNAME, ZONE, container, node, pod, resource, shape

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DRIVER = "disk.example.com"
STORAGE = "storage.k8s.io/v1"
APPS = ["web", "db", "job"]
KEYS = [HOSTNAME, ZONE, "rack"]


def one_of(key, values):
    return {"nodeSelectorTerms": [
        {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}]}


def claim_spec(class_name, size="1Gi", mode="ReadWriteOnce", **fields):
    return {"accessModes": [mode], "resources": {"requests": {"storage": size}},
            "storageClassName": class_name, **fields}


def volume(name, class_name, size="1Gi", mode="ReadWriteOnce", labels=None, **spec):
    return resource("v1", "PersistentVolume", name, labels=labels, spec={
        "accessModes": [mode], "capacity": {"storage": size}, "storageClassName": class_name,
        "csi": {"driver": DRIVER, "volumeHandle": name}, **spec})


class Case:
    """`objects` make the cluster, `nominees` are (pod, node) pairs, `templates` are to be placed.

    Each case dwells on a few kinds of rule, since all at once would leave no room anywhere.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.themes = self.random.sample(
            ["nodes", "ports", "affinity", "affinity", "spread", "spread", "claims", "delayed",
             "disks", "nominees", "admission"], self.random.randint(1, 3))
        self.objects = [resource("v1", "Namespace", "other", labels={"team": "b"})]
        self.nodes = [f"n{i}" for i in range(self.random.randint(2, 6))]
        self.claims = []
        self.objects += [self.node(name) for name in self.nodes]
        self.add_storage()
        self.add_admission()
        self.objects += [self.resident(f"resident-{i}") for i in range(self.random.randint(0, 6))]
        self.nominees = [(self.nominee(f"nominee-{i}"), self.pick(*self.nodes))
                         for i in range(2 if "nominees" in self.themes else 0)]
        self.templates = [self.template() for _ in range(self.pick(1, 1, 2))]

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share, theme=None):
        return self.random.random() < share and (not theme or theme in self.themes)

    def node(self, name):
        labels = {"pool": self.pick("x", "y"), "gen": self.pick("1", "2", "3", "old")}
        labels.update({key: self.pick("a", "b", "c") for key in KEYS[1:] if self.chance(0.9)})
        spec = {}
        if self.chance(0.2):
            effect = self.pick("NoSchedule", "NoExecute", "PreferNoSchedule")
            spec["taints"] = [{"key": "spot", "value": self.pick("1", "2"), "effect": effect}]
        if self.chance(0.08):
            spec["unschedulable"] = True
        extra = {"pods": self.pick("3", "5", "110"), GPU: self.pick("0", "2", "4")}
        return node(name, self.pick("3", "4500m", "6"), self.pick("4Gi", "8G"), labels, extra,
                    **spec)

    def place(self):
        return self.pick(one_of(ZONE, self.random.sample("abc", self.pick(1, 2))),
                         one_of(HOSTNAME, [self.pick(*self.nodes)]))

    def add_bound_claim(self, name):
        mode = self.pick("ReadWriteMany", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod")
        where = self.pick({}, {}, {"nodeAffinity": {"required": self.place()}},
                          {"labels": {ZONE: self.pick("a", "a__b")}},
                          {"labels": {"failure-domain.beta.kubernetes.io/zone": "b"}})
        self.objects.append(volume(name, "", mode=mode, **where,
                                   claimRef={"namespace": "default", "name": name}))
        claim = resource("v1", "PersistentVolumeClaim", name, "default",
                         spec=claim_spec("", mode=mode, volumeName=name))
        if self.chance(0.95):
            claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        self.objects.append(claim)
        self.claims.append(name)

    def add_class(self):
        fields = {"provisioner": self.pick(DRIVER, "kubernetes.io/no-provisioner"),
                  "volumeBindingMode": "WaitForFirstConsumer"}
        if self.chance(0.4):
            fields["allowedTopologies"] = [
                {"matchLabelExpressions": [{"key": ZONE, "values": ["a", "b"]}]}]
        self.objects.append(resource(STORAGE, "StorageClass", "late", **fields))
        if self.chance(0.3):
            self.objects.append(resource(STORAGE, "CSIDriver", DRIVER,
                                         spec={"storageCapacity": True}))
            self.objects += [
                resource(STORAGE, "CSIStorageCapacity", zone, "default", storageClassName="late",
                         nodeTopology={"matchLabels": {ZONE: zone}},
                         **{self.pick("capacity", "maximumVolumeSize"): self.pick("1Gi", "9Gi")})
                for zone in "ab"]
        self.objects += [
            {**volume(f"free-{i}", "late", f"{1 + i % 3}{i}00Mi",
                      nodeAffinity={"required": self.place()}), "status": {"phase": "Available"}}
            for i in range(self.random.randint(0, 5))]
        self.objects.append(resource("v1", "PersistentVolumeClaim", "waiting", "default",
                                     spec=claim_spec("late", self.pick("1Gi", "2Gi"))))

    def add_storage(self):
        if "claims" in self.themes:
            for i in range(4):
                self.add_bound_claim(f"data-{i}")
            self.objects += [
                resource(STORAGE, "VolumeAttachment", f"attached-{i}", spec={
                    "attacher": DRIVER, "nodeName": self.pick(*self.nodes),
                    "source": {"persistentVolumeName": self.pick(*self.claims)}})
                for i in range(self.pick(0, 0, 2))]
        if "delayed" in self.themes:
            self.add_class()
        if {"claims", "delayed"} & set(self.themes):
            self.objects += [
                resource(STORAGE, "CSINode", name, spec={"drivers": [
                    {"name": DRIVER, "nodeID": name,
                     "allocatable": {"count": self.pick(1, 2, 3)}}]})
                for name in self.nodes if self.chance(0.7)]

    def add_admission(self):
        if "admission" in self.themes:
            limit = {"type": "Container", "defaultRequest": {"memory": self.pick("1Gi", "1500M")}}
            self.objects.append(resource("v1", "LimitRange", "defaults", "default",
                                         spec={"limits": [limit]}))
            self.objects.append(resource(
                "node.k8s.io/v1", "RuntimeClass", "sandbox", handler="sandbox",
                overhead={"podFixed": {"cpu": "250m"}},
                scheduling={"tolerations": [{"key": "spot", "operator": "Exists"}]}))

    def selector(self, app):
        return self.pick(
            *[{"matchLabels": {"app": app}}] * 5, {"matchLabels": {"app": self.pick(*APPS)}}, {},
            {"matchExpressions": [{"key": "app", "operator": self.pick("In", "NotIn"),
                                   "values": self.random.sample(APPS, 2)}]})

    def term(self, app):
        scope = self.pick(
            {}, {}, {}, {}, {"namespaces": ["other"]}, {"namespaceSelector": {}},
            {"namespaceSelector": {"matchLabels": {"team": "b"}}},
            {"namespaceSelector": {"matchExpressions": [
                {"key": "team", "operator": "DoesNotExist"}]}})
        keys = self.pick({}, {}, {}, {"matchLabelKeys": ["run"]}, {"mismatchLabelKeys": ["run"]})
        return {"topologyKey": self.pick(*KEYS), "labelSelector": self.selector(app), **scope,
                **keys}

    def spread(self, app, key):
        return {"topologyKey": key, "maxSkew": self.pick(1, 1, 2, 3),
                "whenUnsatisfiable": self.pick(*["DoNotSchedule"] * 9, "ScheduleAnyway"),
                "labelSelector": self.selector(app),
                "nodeAffinityPolicy": self.pick("Honor", "Honor", "Ignore"),
                "nodeTaintsPolicy": self.pick("Honor", "Ignore"),
                **self.pick({}, {}, {}, {"matchLabelKeys": ["run"]})}

    def node_affinity(self):
        def term():
            return self.pick(
                {"matchExpressions": [{"key": "gen", "operator": self.pick("Gt", "Lt"),
                                       "values": ["2"]}]},
                {"matchExpressions": [{"key": "rack", "operator": self.pick("In", "NotIn"),
                                       "values": ["a"]}]},
                {"matchExpressions": [{"key": ZONE, "operator": "Exists"}]},
                {"matchFields": [{"key": "metadata.name", "operator": self.pick("In", "NotIn"),
                                  "values": [self.pick(*self.nodes)]}]})
        return {REQUIRED: {"nodeSelectorTerms": [term() for _ in range(self.pick(1, 2))]}}

    def volumes(self, is_template):
        sources = []
        if self.chance(0.9 if is_template else 0.6, "claims"):
            sources += [{"persistentVolumeClaim": {"claimName": name}}
                        for name in self.random.sample(self.claims, self.pick(1, 1, 2))]
        if self.chance(0.7, "disks"):
            sources.append({"iscsi": {"targetPortal": "portal.example.com", "lun": 0,
                                      "iqn": f"iqn.2001-04.com.example:{self.pick('a', 'b')}",
                                      "readOnly": self.chance(0.6)}})
        if is_template and "delayed" in self.themes:
            sources.append(self.pick(
                {"persistentVolumeClaim": {"claimName": "waiting"}},
                *[{"ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("late", size)}}}
                  for size in ("1Gi", "2Gi")]))
        return [{"name": f"v{i}", **source} for i, source in enumerate(sources)]

    def base(self, is_template):
        """What running pods and templates both have: all that matters to other pods."""
        app = self.pick(*APPS)
        wants = {"cpu": self.pick("500m", "1", "1500m") if is_template else "500m"}
        main = container(wants, {GPU: "1"} if self.chance(0.15) else None)
        if self.chance(0.7, "ports"):
            main["ports"] = [{"containerPort": 80, "hostPort": self.pick(80, 80, 81),
                              "protocol": self.pick("TCP", "TCP", "UDP"),
                              "hostIP": self.pick("", "192.0.2.1", "192.0.2.2")}]
        spec = {"containers": [main], "volumes": self.volumes(is_template), "affinity": {}}
        if self.chance(0.6 if is_template else 0.2, "affinity"):
            spec["affinity"]["podAntiAffinity"] = {
                REQUIRED: [self.term(app) for _ in range(self.pick(1, 1, 2))]}
        return shape(labels={"app": app, "run": self.pick("1", "2")}, **spec)

    def resident(self, name):
        template = self.base(False)
        namespace = "other" if self.chance(0.25) and "claims" not in self.themes else "default"
        made = pod(name, template, self.pick(*self.nodes), namespace,
                   phase="Succeeded" if self.chance(0.1) else None)
        if self.chance(0.15):
            made["metadata"].update(finalizers=["example.com/keep"],
                                    deletionTimestamp="2026-01-01T00:00:00Z")
        return made

    def nominee(self, name):
        """It fits nowhere and evicts nobody, so it stays nominated."""
        level = self.pick(-1, 0, 1)
        self.objects.append(resource("scheduling.k8s.io/v1", "PriorityClass", name, value=level,
                                     preemptionPolicy="Never"))
        made = pod(name, self.base(False))
        made["spec"].update(priorityClassName=name, nodeSelector={"pool": "none"})
        return made

    def template(self):
        made = self.base(True)
        spec, app = made["spec"], made["metadata"]["labels"]["app"]
        if self.chance(0.5):
            spec["tolerations"] = [self.pick(
                {"operator": "Exists"}, {"key": "spot", "value": "1"},
                {"key": "spot", "operator": "Exists", "effect": "NoSchedule"})]
        if self.chance(0.1) or self.chance(0.3, "nodes"):
            spec["nodeSelector"] = {"pool": "x"}
        if self.chance(0.1) or self.chance(0.7, "nodes"):
            spec["affinity"]["nodeAffinity"] = self.node_affinity()
        if self.chance(0.5, "affinity"):
            spec["affinity"]["podAffinity"] = {
                REQUIRED: [self.term(app) for _ in range(self.pick(1, 1, 2))]}
        if self.chance(0.9, "spread"):
            spec["topologySpreadConstraints"] = [
                self.spread(app, key) for key in self.random.sample(KEYS, self.pick(1, 1, 2, 3))]
            for spread in spec["topologySpreadConstraints"]:
                if spread["whenUnsatisfiable"] == "DoNotSchedule" and self.chance(0.15):
                    spread["minDomains"] = 3
        if self.chance(0.5, "admission"):
            spec["runtimeClassName"] = "sandbox"
        if self.chance(0.2):
            always = {"restartPolicy": "Always"} if self.chance(0.5) else {}
            spec["initContainers"] = [container({"cpu": "1250m"}, name="first", **always)]
        return made
