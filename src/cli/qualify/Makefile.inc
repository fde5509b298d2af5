src_cli_libcommand_la_SOURCES += \
  src/cli/qualify/findings.cpp src/cli/qualify/findings.h \
  src/cli/qualify/options.h \
  src/cli/qualify/qualify.cpp src/cli/qualify/qualify.h \
  src/cli/qualify/redactor.cpp src/cli/qualify/redactor.h \
  src/cli/qualify/step.cpp src/cli/qualify/step.h
