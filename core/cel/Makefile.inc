libcore_a_SOURCES += \
	core/cel/addresses.c \
	core/cel/cel.h \
	core/cel/collections.c \
	core/cel/conversions.c \
	core/cel/device.c \
	core/cel/eval.c \
	core/cel/functions.h \
	core/cel/lexer.c \
	core/cel/operators.c \
	core/cel/parser.c \
	core/cel/patterns.c \
	core/cel/quantities.c \
	core/cel/semver.c \
	core/cel/strings.c \
	core/cel/syntax.h \
	core/cel/value.c core/cel/value.h

UNIT_TESTS += tests/unit/cel
