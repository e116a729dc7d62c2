"""plan on what users write: Jobs, JobSets, Deployments, StatefulSets, Ray and Kueue's kinds."""

from offline import OfflineTest, four_cpus, node, request, resource, shape

ONE = shape("1")
EXPORTED = {"uid": "u1", "resourceVersion": "7"}


def job(name="train", template=ONE, **spec):
    return resource("batch/v1", "Job", name, spec={"template": template, **spec})


def job_set(*jobs):
    return resource("jobset.x-k8s.io/v1alpha2", "JobSet", "train", spec={"replicatedJobs": [
        {"name": name, "replicas": replicas,
         "template": {"spec": {"parallelism": parallelism, "template": ONE}}}
        for name, replicas, parallelism in jobs]})


def apps(kind, name="train", **spec):
    return resource("apps/v1", kind, name, spec={"template": ONE, **spec})


def ray(*groups, **more):
    return {"headGroupSpec": {"template": ONE}, **more, "workerGroupSpecs": [
        {"groupName": f"Group{i}", "template": ONE, **group} for i, group in enumerate(groups)]}


def ray_cluster(*groups, **more):
    return resource("ray.io/v1", "RayCluster", "train", spec=ray(*groups, **more))


def ray_job(**spec):
    return resource("ray.io/v1", "RayJob", "train", spec=spec)


def workload(*sets):
    return resource("kueue.x-k8s.io/v1beta2", "Workload", "train",
                    spec={"podSets": [{"template": ONE, **more} for more in sets]})


def with_metadata(obj, **fields):
    obj["metadata"].update(fields)
    return obj


class WorkloadTest(OfflineTest):
    def test_pods_are_counted_as_each_controller_does(self):
        """Each set as (name, pods, millicores)."""
        head = ("head", 1, 1000)
        for obj, want in (
            (job(), [("main", 1, 1000)]),
            (job(parallelism=5, suspend=True), [("main", 5, 1000)]),
            (job(parallelism=5, completions=2), [("main", 2, 1000)]),
            (job(completions=9), [("main", 1, 1000)]),
            (job_set(("lead", 1, 1), ("idle", 0, 4), ("work", 2, 3)),
             [("lead", 1, 1000), ("work", 6, 1000)]),
            (apps("Deployment"), [("main", 1, 1000)]),
            (apps("StatefulSet", replicas=3), [("main", 3, 1000)]),
            (ray_cluster({"replicas": 2, "numOfHosts": 4}, {"replicas": 1, "minReplicas": 3},
                         {"replicas": 9, "maxReplicas": 5}, {"replicas": 2, "suspend": True}, {}),
             [head, ("group0", 8, 1000), ("group1", 3, 1000), ("group2", 5, 1000)]),
            (ray_cluster(enableInTreeAutoscaling=True), [("head", 1, 1500)]),
            (ray_cluster(enableInTreeAutoscaling=True,
                         autoscalerOptions={"resources": {"limits": {"cpu": "2"}}}),
             [("head", 1, 3000)]),
            (ray_job(rayClusterSpec=ray()), [head, ("submitter", 1, 500)]),
            (ray_job(rayClusterSpec=ray(), submissionMode="HTTPMode"), [head]),
            (ray_job(rayClusterSpec=ray(), submissionMode="SidecarMode"), [("head", 1, 1500)]),
            (ray_job(clusterSelector={"ray.io/cluster": "c"}, submitterPodTemplate=shape("2")),
             [("submitter", 1, 2000)]),
            (workload({}, {"name": "work", "count": 3}), [("main", 1, 1000), ("work", 3, 1000)]),
        ):
            with self.subTest(obj=obj):
                report = self.report("explain", f"{obj['kind']}/train", objects=[node("n0"), obj])
                self.assertEqual([(s["name"], s["pods"], s["requests"]["cpu"])
                                  for s in report["analysis"]["podSets"]],
                                 [(f"train.{name}", *rest) for name, *rest in want])

    def test_each_becomes_a_request_of_its_name(self):
        objects = [node("n0"), job("a", parallelism=3), apps("Deployment", "a"), job("b")]
        self.assertEqual(self.states(objects=objects, status=1),
                         {"a": "granted", "a-2": "granted", "b": "refused"})

    def test_class_and_parameters(self):
        asked = with_metadata(job(parallelism=9),
                              annotations={"provreq.kueue.x-k8s.io/noRetry": "true"})
        self.assertEqual(self.states(objects=[node("n0"), asked]), {"train": "failed"})
        self.assertEqual(self.states("--provisioning-class", "other", objects=[node("n0"), job()]),
                         {"train": "unserved"})
        self.assertEqual(self.states("--class-prefix", "gpu-", objects=[node("n0"), job()]),
                         {"train": "granted"})

    def test_a_stateful_sets_claims_need_storage(self):
        claim = {"metadata": {"name": "data"}, "spec": {
            "storageClassName": "fast", "resources": {"requests": {"storage": "1Gi"}}}}
        for zone, want in (("a", "granted"), ("b", "refused")):
            fast = resource("storage.k8s.io/v1", "StorageClass", "fast", provisioner="disk",
                            volumeBindingMode="WaitForFirstConsumer", allowedTopologies=[
                                {"matchLabelExpressions": [{"key": "zone", "values": [zone]}]}])
            self.assertEqual(self.states(objects=[
                node("n0", labels={"zone": "a"}), fast,
                apps("StatefulSet", volumeClaimTemplates=[claim])]), {"train": want})

    def test_exclusive_jobs_of_a_job_set_take_a_domain_each(self):
        asked = with_metadata(job_set(("work", 2, 2)), annotations={
            "alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"})
        for racks, want in (("ab", "granted"), ("aa", "refused")):
            nodes = [node(f"n{i}", labels={"rack": rack}) for i, rack in enumerate(racks)]
            self.assertEqual(self.states(objects=[*nodes, asked]), {"train": want})

    def test_what_is_skipped_is_named(self):
        owner = {"ownerReferences": [{"kind": "JobSet", "name": "train"}]}
        running = {**with_metadata(apps("Deployment", "web"), **EXPORTED),
                   "status": {"readyReplicas": 1}}
        for objects, why in (
            ([job("other", parallelism="x"), request("train", {"one": 1})], "input has a request"),
            ([job(), running], '"web": skipped, since it has started already'),
            ([job(), apps("Deployment", "web", replicas=0)], "it has no pods"),
            ([job(parallelism=9), job()], "given again"),
            ([with_metadata(job("part"), **owner), job_set(("work", 1, 1))], "its owner"),
        ):
            run = self.provreq("plan", objects=four_cpus(*objects), status=0)
            self.assertIn("1 of 1 granted", run.stdout)
            self.assertIn(why, run.stderr)

    def test_status_takes_no_workload_for_a_request(self):
        self.assertEqual(self.report("status", objects=[node("n0"), job()])["requests"], [])

    def test_mistakes(self):
        for obj, want in (
            (job(paralelism=8), 'spec.paralelism: unknown field; did you mean "parallelism"?'),
            ({**job(), "parallelism": 8}, "did you mean spec.parallelism?"),
            (job(parallelism="8"), "spec.parallelism: expected a whole number"),
            (job(parallelism=-1), "spec.parallelism: must be at least 0"),
            (job(nodeSelector={}), "did you mean template.spec.nodeSelector?"),
            (job(template=None), 'spec: the field "template" is missing'),
            (job(template=shape("1", nodeselector={})), "spec.template.spec.nodeselector: unknown"),
            ({**job(), "apiVersion": "v1"}, 'did you mean Job in "batch/v1"?'),
            ({**job(), "spec": []}, "spec: expected a map, found a list"),
            (job("Train"), "metadata.name: not a valid name"),
            (job_set(("a", 1, 1), ("a", 1, 1)), "spec.replicatedJobs[1]: there is a set"),
            (job_set(("a", 1 << 20, 1 << 20)), "at most"),
            (job_set(*((f"j{i}", 1, 1) for i in range(33))), "32 sets"),
            (ray_job(), 'the field "rayClusterSpec" is missing'),
            (ray_cluster({"template": shape("lots")}), "spec.workerGroupSpecs[0].template.spec"),
        ):
            with self.subTest(want=want):
                run = self.provreq("plan", objects=[node("n0"), obj], status=2)
                self.assertIn(want, run.stderr)

    def test_the_first_of_two_bad_names_is_reported(self):
        run = self.provreq("plan", objects=[node("n0"), job("First"), job("Second")], status=2)
        self.assertIn('Job "First": metadata.name: not a valid name', run.stderr)
        self.assertNotIn("given again", run.stderr)

    def test_a_mistake_has_its_file_and_line(self):
        path = self.write("job.yaml", "apiVersion: batch/v1\nkind: Job\nmetadata: {name: train}\n"
                          "spec:\n  template:\n    spec:\n      containers:\n"
                          "        - resources: {limits: {gpu: 1}}\n")
        self.assertIn('job.yaml:8: Job "train": spec.template.spec.containers[0].resources.limits',
                      self.provreq("plan", path, status=2).stderr)
