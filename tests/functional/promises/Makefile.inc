EXTRA_DIST += tests/functional/promises
if HAVE_OFI
TESTS += tests/functional/promises/names.sh
endif
