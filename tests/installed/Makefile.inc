TESTS += tests/installed/extras.sh tests/installed/upgrade.sh
EXTRA_DIST += tests/installed/extras.sh tests/installed/upgrade.sh

# For scripts/release.
EXTRA_DIST += tests/installed/main_job.sh
