TESTS += tests/functional/installed/extras.sh tests/functional/installed/upgrade.sh
EXTRA_DIST += tests/functional/installed/extras.sh tests/functional/installed/upgrade.sh

# For scripts/release.
EXTRA_DIST += tests/functional/installed/main_job.sh
