libcore_a_SOURCES += \
	core/model/cluster.h \
	core/model/footprint.h \
	core/model/internal.h \
	core/model/kind.h \
	core/model/labels.h \
	core/model/quantity.h \
	core/model/rules.h \
	core/model/shape.h \
	core/model/storage.h \
	core/model/wire.h
