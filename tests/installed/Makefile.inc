TESTS += tests/installed/extras.sh
EXTRA_DIST += tests/installed/extras.sh

# For scripts/release.
EXTRA_DIST += tests/installed/main_job.sh
