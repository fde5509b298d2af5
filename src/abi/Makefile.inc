lib_LTLIBRARIES += libnccl-net-braid.la
libnccl_net_braid_la_SOURCES = \
  src/abi/caller.cpp src/abi/caller.h \
  src/abi/calls.cpp src/abi/calls.h \
  src/abi/engine.cpp src/abi/engine.h \
  src/abi/plugin.cpp src/abi/plugin.h \
  src/abi/protocol_guard.h \
  src/abi/tables.cpp
libnccl_net_braid_la_LIBADD = src/control/libcontrol.la src/host/libhost.la src/core/libcore.la src/base/libbase.la -ldl
libnccl_net_braid_la_LDFLAGS = $(MODULE_LINK) -Wl,--version-script=$(srcdir)/src/abi/exports.map
EXTRA_DIST += src/abi/exports.map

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
	cd '$(DESTDIR)$(libdir)' && rm -f librccl-net-braid.so && $(LN_S) libnccl-net-braid.so librccl-net-braid.so
uninstall-hook:
	rm -f '$(DESTDIR)$(libdir)/librccl-net-braid.so'
