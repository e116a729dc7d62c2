"""Runs the bundled classes on simulated node groups, for the tests in plugins/."""

from plugin_kit import PluginCase, class_entry, config, objects

CHECK = "check-capacity.autoscaling.x-k8s.io"
ATOMIC = "atomic-scale-up.autoscaling.x-k8s.io"
WHOLE = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
PART = "best-effort.autoscaling.x-k8s.io"
PLUGINS = ("check-capacity", "atomic-scale-up", "best-effort")
CLUSTER = [objects.node("n1"), objects.pod_template("pod", objects.shape()),
           objects.pod_template("vast", objects.shape("100"))]


class ClassCase(PluginCase):
    def decide(self, request, *groups, wait="1s", more=(), options=""):
        """Every node takes four pods. New ones boot in 2m, or are given up at 5m."""
        listed = ", ".join(f'{{ name = "g{index}"; cpu = "4"; memory = "16Gi"; boot_time = "2m"; '
                           f'provision_time = "5m"; {group} }}'
                           for index, group in enumerate(groups))
        text = config(*(class_entry(name, options, prefix=name) for name in PLUGINS))
        if groups:
            text += f'node_groups = {{ provider = "simulated"; groups = ( {listed} ); }};'
        return self.plan(text, [*CLUSTER, *more, request], "--for", wait)["job"]
