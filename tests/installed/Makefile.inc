TESTS += tests/installed/extras.sh
EXTRA_DIST += tests/installed/extras.sh
