# The installed plugin, on libfabric's TCP provider.
PLUGIN_SH_TESTS = \
  tests/functional/bad_settings.sh \
  tests/functional/conformance.sh \
  tests/functional/library.sh
EXTRA_DIST += $(PLUGIN_SH_TESTS)

if HAVE_OFI
TESTS += $(PLUGIN_SH_TESTS)
endif
