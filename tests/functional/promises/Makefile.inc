EXTRA_DIST += tests/functional/promises
TESTS += tests/functional/promises/names.sh
