#include "abi/tuner.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/log.h"
#include "tuner/allowed.h"
#include "tuner/lint.h"

namespace braid::abi {
namespace {

using namespace tuner;

constexpr int kProtocolCount = kProtocols.size();
constexpr int kFirstWithChunks = 6;

bool has_wildcard_choice(const Rule& rule) { return !std::has_single_bit(rule.choice.cells()); }

}  // namespace

// NCCL keeps the number of channels in 8 signed bits.
Tuner::Tuner(const Caller& caller, int abi, size_t nodes, size_t ranks)
    : file_(job_rules()), most_channels_(caller.rccl ? INT16_MAX : INT8_MAX), builtin_(ranks, nodes) {
  if (!file_) {
    log::info("the tuner has no rules, as NCCL_TUNER_CONFIG_FILE is not set");
    matcher_.emplace(std::span<const Rule>(), nodes, ranks);
    return;
  }
  if (!file_->error.empty())
    throw Error(Fault::usage, "{}. No rule was applied; check NCCL_TUNER_CONFIG_FILE with `braid tune lint`",
                file_->error);

  const auto warn = [&](bool (*is_suspect)(const Rule&), std::string_view warning) {
    const auto first = std::ranges::find_if(file_->rules, [&](const Rule& rule) {
      return rule.scope.fits(nodes, ranks) && why_impossible(rule).empty() && is_suspect(rule);
    });
    if (first != file_->rules.end()) log::warn("{}:{}: {}", file_->path, first->line, warning);
  };
  if (abi >= 4)
    warn([](const Rule& rule) { return !rule.scope.registered.any(); }, kDecidedAlone);
  else
    warn([](const Rule& rule) { return !rule.scope.registered.has(0); },
         "this release of the library does not tell regBuff, which counts as 0");
  if (abi < kFirstWithChunks)
    warn([](const Rule& rule) { return rule.choice.chunk_bytes != 0; },
         "this release of the library takes no chunk size, so the rule applies without it; NCCL 2.30 does");
  if (abi == 2) {
    warn(has_wildcard_choice, "this release of the library needs both algorithm and protocol, so the rule is skipped");
    std::ranges::remove_copy_if(file_->rules, std::back_inserter(named_in_full_), has_wildcard_choice);
    // Only the library knows whether LL128 is safe here, unless the user vouches for it.
    const Environment environment = read_environment();
    const Cells unknown = (environment.contains("NCCL_PROTO") ? 0 : cells_for(kAny, kLl128)) | cells_for(kPat, kAny) |
                          cells_for(nodes > 1 ? kNvls : kNvlsTree, kAny);
    surely_allowed_ = allowed_by(environment, kAny, caller.version) & ~unknown;
  }
  matcher_.emplace(abi == 2 ? named_in_full_ : file_->rules, nodes, ranks);
  log::info("the tuner (v{}) has {} rules from {}, of which {} are for {} ranks on {} nodes", abi, file_->rules.size(),
            file_->path, matcher_->relevant(), ranks, nodes);
}

void Tuner::limit_channels(const Rule& rule, int* channels) const {
  if (rule.choice.channels != 0) *channels = std::min(rule.choice.channels, most_channels_);
}

void Tuner::choose(const Call& call, float* costs, int algorithms, int protocols, int* channels) noexcept {
  if (static_cast<size_t>(call.collective) >= last_.size()) return;
  apply_rule(call, costs, algorithms, protocols, channels);
  builtin_.choose(call, costs, algorithms, protocols, channels);
}

void Tuner::apply_rule(const Call& call, float* costs, int algorithms, int protocols, int* channels) {
  const auto cost_of = [&](int cell) -> float& {
    return costs[cell / kProtocolCount * protocols + cell % kProtocolCount];
  };
  const auto usable_among = [&](Cells cells) {
    Cells usable = 0;
    for (; cells != 0; cells &= cells - 1) {
      const int cell = std::countr_zero(cells);
      if (cell / kProtocolCount < algorithms && cell % kProtocolCount < protocols && cost_of(cell) >= 0)
        usable |= 1U << cell;
    }
    return usable;
  };

  // Reading all the costs takes as long as the search, and mostly the first rule's own are enough.
  constexpr Cells kAll = cells_for(kAny, kAny);
  const Rule* rule = matcher_->match(call, kAll);
  if (rule != nullptr && usable_among(rule->choice.cells()) == 0) rule = matcher_->match(call, usable_among(kAll));
  last_[call.collective] = rule;
  if (rule == nullptr) return;
  Cells left = usable_among(rule->choice.cells());
  float* cheapest = &cost_of(std::countr_zero(left));
  while ((left &= left - 1) != 0)
    if (float& cost = cost_of(std::countr_zero(left)); cost < *cheapest) cheapest = &cost;
  *cheapest = 0;
  limit_channels(*rule, channels);
}

void Tuner::name_choice(const Call& call, bool has_collnet, bool has_nvls, int* algorithm, int* protocol,
                        int* channels) const noexcept {
  Cells usable = surely_allowed_ & offered(call.collective);
  if (!has_collnet) usable &= ~(cells_for(kCollnetDirect, kAny) | cells_for(kCollnetChain, kAny));
  // CollNetDirect needs an NVSwitch, of which NVLS is the only sign.
  if (!has_nvls) usable &= ~(cells_for(kNvls, kAny) | cells_for(kNvlsTree, kAny) | cells_for(kCollnetDirect, kAny));
  const Rule* rule = matcher_->match(call, usable);
  if (rule == nullptr) return;
  *algorithm = rule->choice.algorithm;
  *protocol = rule->choice.protocol;
  limit_channels(*rule, channels);
}

void Tuner::choose_chunk(int collective, int algorithm, int protocol, size_t* chunk_bytes) const noexcept {
  const Rule* rule = static_cast<size_t>(collective) < last_.size() ? last_[collective] : nullptr;
  if (rule == nullptr || rule->choice.chunk_bytes == 0) return;
  const auto fits = [](int chosen, int used) { return chosen == kAny || chosen == used; };
  if (fits(rule->choice.algorithm, algorithm) && fits(rule->choice.protocol, protocol))
    *chunk_bytes = rule->choice.chunk_bytes;
}

}  // namespace braid::abi
