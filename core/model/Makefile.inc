libcore_a_SOURCES += \
	core/model/admission.c core/model/admission.h \
	core/model/admission_scope.c core/model/admission_scope.h \
	core/model/cluster.c core/model/cluster.h \
	core/model/columns.c \
	core/model/documents.c \
	core/model/expendable.c \
	core/model/footprint.c core/model/footprint.h \
	core/model/internal.h \
	core/model/job_labels.c core/model/job_labels.h \
	core/model/kind.c core/model/kind.h \
	core/model/label_set.c core/model/label_set.h \
	core/model/labels.c core/model/labels.h \
	core/model/lifetimes.c core/model/lifetimes.h \
	core/model/limit_range.c \
	core/model/mounts.c core/model/mounts.h \
	core/model/node_codes.c \
	core/model/node_ids.c \
	core/model/nodes.c \
	core/model/objects.c \
	core/model/occupants.c \
	core/model/placeholder.h \
	core/model/planned.c \
	core/model/pod_defaults.c \
	core/model/pod_info.c core/model/pod_info.h \
	core/model/pod_templates.c \
	core/model/pods.c \
	core/model/pool.c core/model/pool.h \
	core/model/private.h \
	core/model/protobuf.h \
	core/model/quantity.c core/model/quantity.h \
	core/model/quota.c core/model/quota.h \
	core/model/reader.c core/model/reader.h \
	core/model/requests.c core/model/requests.h \
	core/model/rules.c core/model/rules.h \
	core/model/score_cache.c core/model/score_cache.h \
	core/model/selectors.c core/model/selectors.h \
	core/model/storage.c core/model/storage.h \
	core/model/taints.c \
	core/model/template_node.c core/model/template_node.h \
	core/model/topology_request.c core/model/topology_request.h \
	core/model/traits.c \
	core/model/workloads.c core/model/workloads.h \
	core/model/wire.c core/model/wire.h \
	core/model/wire_fields.c

UNIT_TESTS += tests/unit/cluster tests/unit/footprint tests/unit/quantity tests/unit/pod_info \
	tests/unit/wire
check_PROGRAMS += tests/live/model_dump
UNIT_TESTS += tests/unit/engine_admission tests/unit/pod_defaults

include core/model/devices/Makefile.inc
