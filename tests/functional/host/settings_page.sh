#!/usr/bin/env bash
# doc/settings.md says what the table of settings says.
set -euo pipefail

if ! "$TEST_BUILDDIR/src/cli/settings-page" | diff -u "$TEST_SRCDIR/doc/settings.md" -; then
  echo "FAIL: doc/settings.md is out of date; run \`make settings-page\`"
  exit 1
fi
