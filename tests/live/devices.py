"""Builders for the objects of Dynamic Resource Allocation."""

from objects import resource, shape

VERSION = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"


def device_class(name="gpu", **spec):
    selector = {"cel": {"expression": f"device.driver == '{DRIVER}'"}}
    return resource(VERSION, "DeviceClass", name, spec={"selectors": [selector], **spec})


def device(index, **attributes):
    strings = {key: {"string": value} for key, value in {"type": "gpu", **attributes}.items()}
    return {"name": f"gpu-{index}", "attributes": strings}


def resource_slice(node_name, devices):
    """`devices` is a list, or how many plain ones."""
    if isinstance(devices, int):
        devices = [device(i) for i in range(devices)]
    return resource(VERSION, "ResourceSlice", node_name, spec={
        "driver": DRIVER, "nodeName": node_name, "devices": devices,
        "pool": {"name": node_name, "generation": 1, "resourceSliceCount": 1}})


def claim_template(name, count=1, **attributes):
    """For `count` devices of the class "gpu" that have these attributes."""
    selectors = [{"cel": {"expression": f"device.attributes['{DRIVER}'].{key} == '{value}'"}}
                 for key, value in attributes.items()]
    exactly = {"deviceClassName": "gpu", "count": count, "selectors": selectors}
    return resource(VERSION, "ResourceClaimTemplate", name, "default", spec={
        "spec": {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}})


def claiming(template_name, cpu="1", **spec):
    """A pod template with one claim."""
    return shape(cpu, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": template_name}],
                 **spec)
