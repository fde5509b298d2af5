// Looks for a plugin's library as NCCL 2.28 and RCCL do.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/exam.h"

namespace braid::cli::doctor {

enum class Table { net, tuner };

struct Loaded {
  enum class State {
    usable,
    absent,
    broken,      ///< The loader refuses it, or it crashes or hangs.
    no_table,    ///< It loads, but is not that kind of plugin.
    in_program,  ///< The value stands for the job's own program.
  };

  State state = State::absent;
  std::string file;  ///< As the loader found it.
  std::string home;  ///< The file that holds the table, with links resolved.
  std::string name;  ///< From the table.
  int abi = 0;       ///< Its newest.
  std::string problem;
  std::string fix;

  bool is_braid() const;
  /// Its name, file and ABI version.
  std::string description() const;
};

/// `value` is one name from NCCL_NET_PLUGIN or NCCL_TUNER_PLUGIN, or empty for the default. Loads in a child.
Loaded load(const Exam& exam, Table table, const std::string& value);

}  // namespace braid::cli::doctor
