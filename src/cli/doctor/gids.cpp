// Whether a RoCE port has an address that other hosts can reach.
#include <arpa/inet.h>

#include <algorithm>

#include "base/number.h"
#include "cli/doctor/checks.h"
#include "ib/gid.h"

namespace braid::cli::doctor {
namespace {

struct GidTable {
  std::vector<ib::Gid> filled;
  bool whole = false;  ///< No entry that may be filled was unreadable.
};

GidTable read_gids(const Path& port) {
  const std::vector<Path> files = entries_of(port / "gids");
  GidTable table{.whole = !files.empty()};
  for (const Path& file : files) {
    ib::Gid gid{parse_all<int>(file.filename().native()).value_or(0)};
    if (::inet_pton(AF_INET6, attribute(file).value_or("").c_str(), gid.address.data()) != 1) {
      table.whole = false;
      continue;
    }
    // Older kernels keep the link-local prefix in an empty entry.
    if (gid.address == IpAddress{} || gid.address == IpAddress{0xfe, 0x80}) continue;
    const auto type = attribute(port / "gid_attrs/types" / file.filename());
    gid.version2 = type == "RoCE v2";
    table.whole &= type.has_value();
    if (type) table.filled.push_back(gid);
  }
  return table;
}

bool is_routable(const ib::Gid& gid) { return gid.version2 && !is_link_local(gid.address); }

std::string text_of(const ib::Gid& gid) {
  return formatted("GID {} (RoCE v{}, {})", gid.index, gid.version2 ? 2 : 1, to_text(gid.address));
}

}  // namespace

std::optional<std::string> check_gids(Exam& exam, const NicPort& port) {
  const ib::GidWishes wishes(exam.settings);
  const GidTable table = read_gids(port.folder);
  const std::optional<ib::Gid> chosen = wishes.choose(table.filled);
  const std::optional<ib::Gid> best = ib::GidWishes(Settings{}).choose(table.filled);
  const auto add = [&](Verdict verdict, const std::string& text, const std::string& fix) {
    exam.add({Check::gid, verdict, port.name, port.name + " " + text, fix});
  };
  const std::string fix = best && is_routable(*best)
                              ? formatted("unset {}, and braid takes {}", wishes.given(), text_of(*best))
                              : "give its network interface an IP address, or leave it out with NCCL_IB_HCA";
  if (chosen && is_routable(*chosen)) {
    add(Verdict::ok, "would use " + text_of(*chosen), "");
  } else if (!table.whole) {
    add(Verdict::unknown, "shows no routable GID, but not all of its table can be read",
        "run the doctor in the network namespace that has its interface");
  } else if (!chosen) {
    add(Verdict::fault, table.filled.empty() ? "has no GID" : "has no GID for " + wishes.given(), fix);
  } else {
    add(port.named ? Verdict::fault : Verdict::warning, formatted("has {}, which no router carries", text_of(*chosen)),
        fix);
  }
  return best ? attribute(port.folder / formatted("gid_attrs/ndevs/{}", chosen.value_or(*best).index)) : std::nullopt;
}

}  // namespace braid::cli::doctor
