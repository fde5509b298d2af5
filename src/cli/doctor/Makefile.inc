# src/ib/gid.cpp needs no verbs library, so the doctor chooses a GID as the back end does.
src_cli_libcommand_la_SOURCES += \
  src/cli/doctor/backend.cpp \
  src/cli/doctor/checks.h \
  src/cli/doctor/doctor.cpp \
  src/cli/doctor/exam.cpp src/cli/doctor/exam.h \
  src/cli/doctor/finding.h \
  src/cli/doctor/gids.cpp \
  src/cli/doctor/gpudirect.cpp \
  src/cli/doctor/limits.cpp \
  src/cli/doctor/loader.cpp src/cli/doctor/loader.h \
  src/cli/doctor/nic_ports.cpp src/cli/doctor/nic_ports.h \
  src/cli/doctor/options.h \
  src/cli/doctor/pci.cpp \
  src/cli/doctor/plugin.cpp \
  src/cli/doctor/ports.cpp \
  src/cli/doctor/report.cpp src/cli/doctor/report.h \
  src/cli/doctor/run.h \
  src/cli/doctor/settings.cpp \
  src/cli/doctor/slingshot.cpp \
  src/cli/doctor/sysfs.cpp src/cli/doctor/sysfs.h \
  src/cli/doctor/transfer.cpp \
  src/cli/doctor/tuner.cpp \
  src/ib/gid.cpp
