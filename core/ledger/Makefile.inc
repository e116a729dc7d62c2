libcore_a_SOURCES += \
	core/ledger/consume.c core/ledger/consume.h \
	core/ledger/ledger.c core/ledger/ledger.h \
	core/ledger/record.c core/ledger/record.h \
	core/ledger/record_format.c

UNIT_TESTS += tests/unit/ledger
