#include "cli/survey/maps.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/format.h"
#include "cli/markup.h"

namespace braid::cli::survey {
namespace {

constexpr size_t kMostCells = 64;  ///< Along an edge of a map.
constexpr size_t kMostLabels = 16;
constexpr size_t kEdge = 448;  ///< Pixels.
constexpr size_t kLargestCell = 32;

size_t parts(size_t whole, size_t part) { return (whole + part - 1) / part; }

std::string square(size_t column, size_t row, const char* shade, const std::string& title) {
  return formatted(R"(<rect x="{}" y="{}" width="1" height="1" class="{}"><title>{}</title></rect>)", column, row,
                   shade, title);
}

std::string rate_text(double rate) { return rate > 0 ? formatted("{:.3g}", rate) : "dead"; }

}  // namespace

Maps::Maps(const Survey& survey) : survey_(survey), evidence_(survey) {
  for (const Host& host : survey.hosts) names_.push_back(escaped(host.name));
}

// Faults are darker than the rest as well as warmer, for readers who see no difference in hue.
std::string Maps::style() {
  constexpr std::array<std::array<const char*, 3>, 6> kShades{{{"fine", "#cfe3f3", "#000"},
                                                               {"fair", "#f6eecb", "#000"},
                                                               {"slow", "#f08a24", "#000"},
                                                               {"poor", "#c4211c", "#fff"},
                                                               {"dead", "#111", "#fff"},
                                                               {"none", "#8e5bb5", "#fff"}}};
  std::string rules;
  for (const auto& [name, fill, ink] : kShades)
    rules += formatted(".{0}{{background:{1};fill:{1};color:{2}}}\n", name, fill, ink);
  return rules;
}

const char* Maps::shade(uint32_t rail, double rate) const {
  const double share = survey_.share(rail, rate);
  const double least = survey_.plan.least_share();
  if (share >= least) return share >= (1 + least) / 2 ? "fine" : "fair";
  if (share >= least / 2) return "slow";
  return share > 0 ? "poor" : "dead";
}

std::string Maps::legend() const {
  const double least = 100 * survey_.plan.least_share();
  return formatted(R"(<p class="legend">Share of the reference: <b class="fine">from {:g}%</b> )"
                   R"(<b class="fair">from {:g}%</b> <b class="slow">slow: from {:g}%</b> <b class="poor">slower</b> )"
                   R"(<b class="dead">dead</b> <b class="none">no NIC, or no partner</b></p>)",
                   (100 + least) / 2, least, least / 2);
}

std::string Maps::nics() const {
  if (names_.size() <= kMostCells) return nic_table();
  std::string html = formatted(
      "<p>A square is a host, {} to a row, coloured by the best rate of its worse direction. Faults are ringed. Point "
      "at a square for its name.</p>\n",
      kMostCells);
  for (uint32_t rail = 0; rail < survey_.rails.size(); ++rail) html += nic_grid(rail);
  return html;
}

std::string Maps::nic_table() const {
  std::string html = R"(<p>The best rate of each NIC, in GB/s.</p><table><tr><th rowspan="2">Host</th>)";
  std::string directions;
  for (const Rail& rail : survey_.rails) {
    html += formatted(R"(<th colspan="2">{}</th>)", escaped(rail.name));
    directions += "<th>sends</th><th>receives</th>";
  }
  html += formatted("</tr>\n<tr>{}</tr>\n", directions);
  for (uint32_t host = 0; host < names_.size(); ++host) {
    html += formatted("<tr><th>{}</th>", names_[host]);
    for (uint32_t rail = 0; rail < survey_.rails.size(); ++rail) {
      for (const Direction direction : kDirections) {
        const double rate = evidence_.best({rail, host, direction});
        html += evidence_.met(rail, host) ? formatted(R"(<td class="{}">{}</td>)", shade(rail, rate), rate_text(rate))
                                          : R"(<td class="none">none</td>)";
      }
    }
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

std::string Maps::nic_grid(uint32_t rail) const {
  std::string squares;
  for (uint32_t host = 0; host < names_.size(); ++host) {
    const double out = evidence_.best({rail, host, Direction::send});
    const double in = evidence_.best({rail, host, Direction::receive});
    const bool met = evidence_.met(rail, host);
    squares += square(host % kMostCells, host / kMostCells, met ? shade(rail, std::min(out, in)) : "none",
                      met ? formatted("{}: out {}, in {}", names_[host], rate_text(out), rate_text(in)) : names_[host]);
  }
  for (const Finding& finding : survey_.findings) {
    if (!finding.host || finding.peer || finding.rail.value_or(rail) != rail) continue;
    squares +=
        formatted(R"(<circle cx="{}.5" cy="{}.5" r="1.6"/>)", *finding.host % kMostCells, *finding.host / kMostCells);
  }
  return figure(rail, squares, kMostCells, kMostCells, 0, parts(names_.size(), kMostCells));
}

std::string Maps::links() const {
  const size_t block = parts(names_.size(), kMostCells);
  std::string html = "<p>Rows send and columns receive. White pairs did not meet. ";
  html += block == 1 ? "A square shows the best try of a link."
                     : formatted("A square shows the worst link between two blocks of {} hosts.", block);
  html += " A bad NIC marks a row, a column or both.</p>\n";
  for (uint32_t rail = 0; rail < survey_.rails.size(); ++rail) html += matrix(rail, block);
  return html;
}

std::string Maps::matrix(uint32_t rail, size_t block) const {
  std::map<std::pair<size_t, size_t>, std::pair<double, Link>> worst;
  for (const auto& [link, record] : evidence_.links()) {
    if (link.rail != rail) continue;
    const std::pair candidate{record.best, link};
    auto& cell = worst.try_emplace({link.to / block, link.from / block}, candidate).first->second;
    if (candidate.first < cell.first) cell = candidate;
  }
  std::string squares;
  for (const auto& [place, cell] : worst) {
    const auto& [rate, link] = cell;
    squares += square(place.first, place.second, shade(rail, rate),
                      formatted("{} to {}: {}", names_[link.from], names_[link.to], rate_text(rate)));
  }
  const size_t cells = parts(names_.size(), block);
  return figure(rail, squares, cells, block, block, cells);
}

std::string Maps::figure(uint32_t rail, const std::string& squares, size_t cells, size_t row_hosts, size_t column_hosts,
                         size_t rows) const {
  constexpr size_t kLetterWidth = 7;
  constexpr size_t kLongestLabel = 40;
  constexpr size_t kRim = 12;
  const size_t cell = std::min(kEdge / cells, kLargestCell);
  std::string labels;
  size_t longest = 0;
  const auto label = [&](size_t host, const std::string& attributes) {
    longest = std::max(longest, survey_.hosts[host].name.size());
    labels += formatted("<text {}>{}</text>", attributes, names_[host]);
  };
  for (size_t i = 0; i < rows; i += parts(cells, kMostLabels)) {
    const size_t middle = i * cell + cell / 2 + 4;
    label(i * row_hosts, formatted(R"(x="-4" y="{}" text-anchor="end")", middle));
    if (column_hosts > 0) label(i * column_hosts, formatted(R"svg(x="4" y="{}" transform="rotate(-90)")svg", middle));
  }
  const size_t left = kRim + kLetterWidth * std::min(longest, kLongestLabel);
  const size_t top = column_hosts > 0 ? left : kRim;
  return formatted(
      R"svg(<figure><figcaption><b>{0}</b>, reference {1:.3g} GB/s</figcaption>)svg"
      R"svg(<svg width="{2}" height="{3}" viewBox="-{4} -{5} {2} {3}">{6}<g transform="scale({7})">{8}</g>)svg"
      R"svg(<path d="M0 0h{9}v{10}H0z"/></svg></figure>)svg"
      "\n",
      escaped(survey_.rails[rail].name), survey_.rails[rail].reference, left + cells * cell + kRim,
      top + rows * cell + kRim, left, top, labels, cell, squares, cells * cell, rows * cell);
}

}  // namespace braid::cli::survey
