lib_LTLIBRARIES += libnccl-net-braid.la libnccl-tuner-braid.la
libnccl_net_braid_la_SOURCES = \
  src/abi/builtin_tuner.cpp \
  src/abi/caller.cpp src/abi/caller.h \
  src/abi/calls.cpp src/abi/calls.h \
  src/abi/device_names.cpp src/abi/device_names.h \
  src/abi/engine.cpp src/abi/engine.h \
  src/abi/gin_calls.cpp src/abi/gin_calls.h \
  src/abi/gin_driver.cpp src/abi/gin_driver.h \
  src/abi/gin_tables.cpp \
  src/abi/guarded.h \
  src/abi/linger.cpp src/abi/linger.h \
  src/abi/network_tuning.h \
  src/abi/observers.cpp src/abi/observers.h \
  src/abi/older_properties.h \
  src/abi/plugin.cpp src/abi/plugin.h \
  src/abi/protocol_guard.h \
  src/abi/tables.cpp \
  src/abi/tuner_guard.h
libnccl_net_braid_la_LIBADD = src/control/libcontrol.la src/host/libhost.la src/host/libgpu.la src/gin/libgin.la \
  src/core/libcore.la src/tuner/librules.la src/stats/libstats.la src/base/libbase.la -ldl
libnccl_net_braid_la_LDFLAGS = $(MODULE_LINK) -Wl,--version-script=$(srcdir)/src/abi/exports.map
EXTRA_DIST += src/abi/exports.map

# The tuner for rules has a library of its own, so that NCCL_TUNER_CONFIG_FILE alone never makes it active.
libnccl_tuner_braid_la_SOURCES = \
  src/abi/builtin_link.h \
  src/abi/caller.cpp \
  src/abi/tuner.cpp src/abi/tuner.h \
  src/abi/tuner_tables.cpp
libnccl_tuner_braid_la_LIBADD = src/tuner/librules.la src/base/libbase.la -ldl
libnccl_tuner_braid_la_LDFLAGS = $(MODULE_LINK) -Wl,--version-script=$(srcdir)/src/abi/tuner.map
EXTRA_DIST += src/abi/tuner.map

# The default names are empty libraries that need the plugin. Unlike a symbolic link, each has that name as its soname,
# which Plugin::take_default_name relies on. Libtool cannot make a run path that is relative. The names with `ofi` are
# those that aws-ofi-nccl installs.
defaultdir = $(libdir)/braid/default
default_DATA = libnccl-net.so librccl-net.so libnccl-net-ofi.so librccl-net-ofi.so libnccl-net-aws-ofi.so
CLEANFILES += $(default_DATA)
$(default_DATA): libnccl-net-braid.la
	$(AM_V_CXXLD)$(CXX) $(LDFLAGS) -shared -o $@ -Wl,-soname,$@ -Wl,-rpath,'$$ORIGIN/../..' \
	  -Wl,--no-as-needed .libs/libnccl-net-braid.so

install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && for kind in net tuner; do \
	  rm -f librccl-$$kind-braid.so && $(LN_S) libnccl-$$kind-braid.so librccl-$$kind-braid.so || exit; done
uninstall-hook:
	rm -f '$(DESTDIR)$(libdir)/librccl-net-braid.so' '$(DESTDIR)$(libdir)/librccl-tuner-braid.so'
