libcore_a_SOURCES += \
	core/base/alloc.c core/base/alloc.h \
	core/base/arena.c core/base/arena.h \
	core/base/bitmap.c core/base/bitmap.h \
	core/base/buffer.c core/base/buffer.h \
	core/base/error.c core/base/error.h \
	core/base/hash.h \
	core/base/intern.c core/base/intern.h \
	core/base/json.c core/base/json.h \
	core/base/json_dump.c core/base/json_parse.c \
	core/base/log.c core/base/log.h \
	core/base/metrics.c core/base/metrics.h \
	core/base/quantity.c core/base/quantity.h \
	core/base/slab.c core/base/slab.h \
	core/base/sort.c core/base/sort.h \
	core/base/spelling.c core/base/spelling.h \
	core/base/table.c core/base/table.h \
	core/base/times.c core/base/times.h

UNIT_TESTS += tests/unit/base
