// The heat maps of a survey's page, as pieces of HTML.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/survey/evidence.h"
#include "cli/survey/survey.h"

namespace braid::cli::survey {

class Maps {
 public:
  explicit Maps(const Survey& survey);

  /// The rules for the classes that colour the cells.
  static std::string style();
  std::string legend() const;
  /// Each NIC's best rates: a table of figures, or for many hosts a grid for each rail.
  std::string nics() const;
  /// A matrix of senders and receivers for each rail. For many hosts, a cell stands for a block of them.
  std::string links() const;

 private:
  /// The class of a cell.
  const char* shade(uint32_t rail, double rate) const;
  std::string nic_table() const;
  std::string nic_grid(uint32_t rail) const;
  std::string matrix(uint32_t rail, size_t block) const;
  /// Around squares that start at 0, 0. The labels name the first host of a row or a column.
  std::string figure(uint32_t rail, const std::string& squares, size_t cells, size_t row_hosts, size_t column_hosts,
                     size_t rows) const;

  const Survey& survey_;
  Evidence evidence_;
  std::vector<std::string> names_;  ///< Of the hosts, escaped.
};

}  // namespace braid::cli::survey
