EXTRA_DIST += tests/promises
if HAVE_OFI
TESTS += tests/promises/names.sh
endif
