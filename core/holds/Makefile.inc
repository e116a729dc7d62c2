libcore_a_SOURCES += \
	core/holds/extender/assumed_pods.c \
	core/holds/extender/holds.c core/holds/extender/holds.h \
	core/holds/extender/internal.h \
	core/holds/extender/new_nodes.c \
	core/holds/extender/node_filter.c \
	core/holds/extender/pending_pods.c \
	core/holds/placeholders/binding.c \
	core/holds/placeholders/cache.c \
	core/holds/placeholders/choice.c \
	core/holds/placeholders/claims.c \
	core/holds/placeholders/consumers.c \
	core/holds/placeholders/diff.c \
	core/holds/placeholders/hand_over.c \
	core/holds/placeholders/held_nodes.c \
	core/holds/placeholders/internal.h \
	core/holds/placeholders/manifest.c \
	core/holds/placeholders/node.c \
	core/holds/placeholders/order_back_off.c \
	core/holds/placeholders/order_nodes.c \
	core/holds/placeholders/order_places.c \
	core/holds/placeholders/order_rules.c \
	core/holds/placeholders/order_step.c \
	core/holds/placeholders/orders.c core/holds/placeholders/orders.h \
	core/holds/placeholders/permit.c \
	core/holds/placeholders/placeholders.c core/holds/placeholders/placeholders.h \
	core/holds/placeholders/rights.c \
	core/holds/scale_down.c core/holds/scale_down.h

UNIT_TESTS += tests/unit/placeholder_orders tests/unit/placeholder_faults tests/unit/engine_quota tests/unit/placeholders
