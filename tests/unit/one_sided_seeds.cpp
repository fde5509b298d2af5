// Random puts, signals and gets among all ranks, while paths break and NICs are cut.
#include <algorithm>

#include "unit/sim/mischief.h"
#include "unit/sim/seeds.h"
#include "unit/sim/team.h"

namespace braid::sim {
namespace {

constexpr int kBatches = 4;
constexpr uint64_t kBatchSeeds = 100;

struct Transfer {
  bool get;
  uint32_t caller;
  uint32_t other;
  size_t offset;  ///< The same in the source's window and the target's, and shared with no other transfer.
  size_t size;
  uint64_t add;  ///< 0 for no signal.
};

std::byte byte_at(size_t offset) { return static_cast<std::byte>(offset % 251 + 1); }

class Scenario {
 public:
  explicit Scenario(uint64_t seed) : world_(seed), dice_(world_.dice) {
    draw_transfers();
    for (LateGpu& gpu : team_.gpus)
      for (size_t& pace : gpu.pace) pace = dice_.one_of({100, 50, 10});
    for (uint32_t rank = 0; rank < team_.size(); ++rank) {
      sources_.push_back(team_.add_share(rank, bytes_, dice_.chance(50)));
      targets_.push_back(team_.add_share(rank, bytes_, dice_.chance(50)));
      signals_.push_back(team_.add_share(rank, team_.size() * sizeof(uint64_t), dice_.chance(50)));
      if (dice_.chance(50)) signals_[rank]->window->remember_signals();
      for (size_t offset = 0; offset < bytes_; ++offset) sources_[rank]->memory[offset] = byte_at(offset);
      team_[rank].on_done = [this, rank](const gin::Operation& operation) { on_done(rank, operation); };
    }
  }

  /// Returns the number of cuts.
  size_t run() {
    team_.run_until([&] {
      mischief_.step();
      for (size_t burst = dice_.one_of({0, 1, 1, 40}); burst > 0 && posted_ < transfers_.size(); --burst)
        post(transfers_[posted_++]);
      bool finished = posted_ == transfers_.size();
      for (uint32_t from = 0; from < team_.size(); ++from) {
        require(!team_[from].proxy.troubled(), "a rank has failed");
        team_[from].stopped = dice_.chance(20);
        finished &= team_[from].open.empty();
        for (uint32_t to = 0; to < team_.size(); ++to) finished &= follow(from, to);
      }
      return finished;
    });
    // Whatever is still on its way gets its chance to count twice.
    world_.cuts.repair_all();
    team_.run(std::chrono::milliseconds(300));
    for (uint32_t from = 0; from < team_.size(); ++from)
      for (uint32_t to = 0; to < team_.size(); ++to) follow(from, to);
    for (uint32_t rank = 0; rank < team_.size(); ++rank) team_[rank].stopped = false;
    team_[0].group->leave();
    team_.run_until([&] { return team_[0].group->has_left(); });
    require(!team_[0].proxy.troubled(), "a rank could not leave");
    return mischief_.cuts();
  }

 private:
  void draw_transfers() {
    const auto any_rank = [&] { return static_cast<uint32_t>(dice_.below(team_.size())); };
    const size_t gets = dice_.one_of({0, 20, 90});
    for (size_t left = dice_.one_of({5, 40, 200}); left > 0; --left) {
      const size_t size = dice_.below(400) == 0 ? gin::kPieceBytes + dice_.below(3)
                                                : dice_.one_of({0, 8, dice_.between(1, 300), dice_.between(1, 5000)});
      transfers_.push_back({dice_.chance(gets), any_rank(), any_rank(), std::exchange(bytes_, bytes_ + size), size,
                            dice_.one_of<uint64_t>({0, 0, 1, uint64_t{5} << 32})});
    }
    for (uint32_t from = 0; from < team_.size(); ++from)
      for (uint32_t to = 0; to < team_.size(); ++to) transfers_.push_back({false, from, to, 0, 0, 1});
  }

  void post(const Transfer& transfer) {
    const auto& [get, caller, other, offset, size, add] = transfer;
    const gin::Spot from = sources_[caller]->at(offset);
    const gin::Spot to = targets_[caller]->at(offset);
    if (get)
      team_[caller].get(other, from, to, size);
    else
      team_[caller].put(other, from, to, size, add > 0 ? signals_[caller]->at(caller * sizeof add) : gin::Spot(), add);
  }

  bool landed(uint32_t rank, size_t offset, size_t size) const {
    for (size_t i = offset; i < offset + size; ++i)
      if (targets_[rank]->memory[i] != byte_at(i)) return false;
    return true;
  }

  void on_done(uint32_t rank, const gin::Operation& operation) {
    if (operation.kind == gin::Command::Kind::get)
      require(landed(rank, operation.offset, operation.size), "a get was done before its bytes were there");
    else
      std::ranges::fill(sources_[rank]->bytes(operation.offset, operation.size), std::byte{});
  }

  /// Holds a signal's value against the puts that it stands for. Returns whether the last has shown.
  bool follow(uint32_t from, uint32_t to) {
    auto& [next, sum] = shown_[{from, to}];
    const uint64_t value = signals_[to]->word(from * sizeof(uint64_t));
    for (; sum < value; ++next) {
      require(next < posted_, "a signal counted more than was sent");
      const Transfer& put = transfers_[next];
      if (put.get || put.caller != from || put.other != to) continue;
      require(landed(to, put.offset, put.size), "a signal showed before an earlier put");
      sum += put.add;
    }
    require(sum == value, "a signal has a value that no number of its puts gives");
    return next > transfers_.size() - team_.size() * team_.size();
  }

  World world_;
  Dice& dice_;
  Mischief mischief_{world_, false};
  Team team_{world_};
  std::vector<Transfer> transfers_;
  size_t bytes_ = 1;
  size_t posted_ = 0;
  std::vector<Share*> sources_;
  std::vector<Share*> targets_;
  std::vector<Share*> signals_;
  std::map<std::pair<uint32_t, uint32_t>, std::pair<size_t, uint64_t>> shown_;
};

TEST_EACH(signals_show_last_and_once_under_every_seed, kBatches) {
  size_t cuts = 0;
  const uint64_t runs = run_seeds(_i, kBatches, kBatchSeeds, [&](uint64_t seed) { cuts += Scenario(seed).run(); });
  ck_assert_msg(runs < kBatchSeeds || cuts > runs, "the scenarios no longer reach the cases that they are for");
}

}  // namespace
}  // namespace braid::sim
