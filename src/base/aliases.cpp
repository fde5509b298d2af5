#include "base/aliases.h"

#include <algorithm>

#include "base/format.h"
#include "base/number.h"
#include "base/text.h"

namespace braid {
namespace {

using Translation = std::optional<std::string>;

Translation to_mover(std::string_view text) {
  if (lower_case(text) == "rdma") return "write";
  if (lower_case(text) == "sendrecv") return "tagged";
  return {};
}

Translation to_opposite(std::string_view text) {
  if (lower_case(text) == "true") return "0";
  if (lower_case(text) == "false") return "1";
  if (const auto number = parse_all<int64_t>(text)) return *number != 0 ? "0" : "1";
  return {};
}

Translation to_eager_size(std::string_view text) {
  constexpr int64_t kFitsEveryBackend = 1024;
  const auto bytes = parse_all<int64_t>(text);
  if (!bytes || *bytes < -1) return {};
  return *bytes > kFitsEveryBackend ? "" : std::to_string(std::max<int64_t>(*bytes, 0));
}

// A filter that let loopback through would offer it to other hosts for the control link.
Translation to_interface_filter(std::string_view text) {
  return std::ranges::count(split(text, ','), std::string("lo")) > 0 ? formatted("^={}", text) : "";
}

constexpr Alias kAliases[] = {
    {"OFI_NCCL_PROTOCOL", "BRAID_MOVER", "one of RDMA, SENDRECV",
     "`RDMA` is `write`, and `SENDRECV` is `tagged`. No effect on verbs.", to_mover},
    {"OFI_NCCL_DISABLE_DMABUF", "BRAID_DMABUF", "true, false or a whole number", "The opposite.", to_opposite},
    {"OFI_NCCL_EAGER_MAX_SIZE", "BRAID_EAGER_SIZE", "a number of bytes, or -1",
     "-1 is 0. A value above 1024, which not every back end takes, is unused.", to_eager_size},
    {"OFI_NCCL_EXCLUDE_TCP_IF", "NCCL_SOCKET_IFNAME", "text",
     "`lo,eth0` is `^=lo,eth0`, for braid alone. A list without `lo` is unused.", to_interface_filter},
};

}  // namespace

std::span<const Alias> alias_table() { return kAliases; }

std::string Alias::value(const Environment& environment) const {
  const std::string_view text = bare_value(environment, name);
  return text.empty() ? "" : translate(text).value_or("");
}

const Alias* alias_for(std::string_view setting, const Environment& environment) {
  const Alias* alias = std::ranges::find(kAliases, setting, &Alias::setting);
  if (alias == std::end(kAliases) || !bare_value(environment, setting).empty()) return nullptr;
  return alias->value(environment).empty() ? nullptr : alias;
}

bool is_unused_alias(std::string_view name, const Environment& environment) {
  const Alias* alias = std::ranges::find(kAliases, name, &Alias::name);
  const bool used = alias != std::end(kAliases) && alias_for(alias->setting, environment) != nullptr;
  return name.starts_with("OFI_NCCL_") && !used;
}

std::vector<std::string> odd_aliases(const Environment& environment) {
  std::vector<std::string> warnings;
  for (const Alias& alias : kAliases)
    if (const std::string_view text = bare_value(environment, alias.name); !text.empty() && !alias.translate(text))
      warnings.push_back(formatted("{}={:.80} is not valid, and counts as unset; set it to {}, or unset it", alias.name,
                                   text, alias.accepts));
  return warnings;
}

}  // namespace braid
