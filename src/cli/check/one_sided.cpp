// Cases on the GIN and RMA tables, between two ranks and with host memory.
#include <algorithm>
#include <atomic>

#include "base/environment.h"
#include "cli/check/cases.h"
#include "cli/check/traffic.h"
#include "cli/driver/gin_rank.h"

namespace braid::cli {
namespace {

constexpr size_t kBulk = (1 << 20) + 4099;
constexpr size_t kGuard = 64;
constexpr size_t kSizes[] = {1, 8, 1000, 4096, 70'001, kBulk};

/// Each rank has a lane of this many bytes in a target, with room for all sizes between guards.
constexpr size_t kLane = kBulk + (128 << 10);
/// Bytes at the end of a lane, for transfers that are only counted.
size_t spare(size_t index) { return kLane - 1 - index % (32 << 10); }

struct Region {
  Region(const GinRank& rank, size_t size) : pages(size), window(rank, pages.bytes()) {}
  Bytes bytes(size_t offset, size_t size) const { return pages.bytes().subspan(offset, size); }

  Pages pages;
  GinWindow window;
};

/// A rank with its windows. Signals 0 and 1 are for each rank's puts, and 2 is for meeting.
class Player {
 public:
  Player(Gin& gin, const Subject& subject, uint32_t number) : rank(gin, subject.device, subject.peer, number) {
    fill_pattern(source.pages.bytes(), number);
    poison(target.pages.bytes());
    meet();
  }

  Spot own_signal() const { return signals_.window.at(rank.self * sizeof(uint64_t)); }
  uint64_t signal(size_t index) const {
    return std::atomic_ref(reinterpret_cast<uint64_t*>(signals_.pages.bytes().data())[index]).load();
  }
  void await(size_t index, uint64_t least) {
    poll_until("waiting for a signal", [&] {
      rank.poll();
      return signal(index) >= least;
    });
  }
  /// Over the table itself, since the other rank may need this one's progress.
  void meet() {
    rank.put({.rank = rank.peer, .signal = signals_.window.at(2 * sizeof(uint64_t))});
    await(2, ++meetings_);
    rank.finish();
  }

  /// Calls `visit` with the offset and length of each transfer of a lane.
  static void for_each_size(auto visit) {
    size_t offset = kGuard;
    for (const size_t size : kSizes) visit(std::exchange(offset, offset + size + kGuard + 1), size);
  }
  void require_lane(uint32_t of, const char* when) const {
    const Pages wanted(kLane);
    fill_pattern(wanted.bytes(), of);
    for_each_size([&](size_t offset, size_t size) {
      const size_t at = of * kLane + offset;
      require(std::ranges::equal(target.bytes(at, size), wanted.bytes().subspan(offset, size)),
              "{}, {} bytes from rank {} were missing or wrong", when, size, of);
      require(!first_written(target.bytes(at - kGuard, kGuard)) && !first_written(target.bytes(at + size, kGuard)),
              "a transfer of {} bytes wrote beside its place", size);
    });
  }

  GinRank rank;
  Region source{rank, kLane};
  Region target{rank, 2 * kLane};

 private:
  Region signals_{rank, 3 * sizeof(uint64_t)};
  uint64_t meetings_ = 0;
};

// The signal goes last and has no payload, so that it would overtake them all if it could.
void puts(Player& player) {
  GinRank& rank = player.rank;
  for (const uint32_t to : {rank.peer, rank.self}) {
    Player::for_each_size([&](size_t offset, size_t size) {
      rank.put({to, player.source.window.at(offset), player.target.window.at(rank.self * kLane + offset), size});
    });
    rank.put({.rank = to, .signal = player.own_signal()});
  }
  player.await(rank.peer, 1);
  player.require_lane(rank.peer, "when the signal showed");
  player.await(rank.self, 1);
  player.require_lane(rank.self, "when the signal showed");
}

void signals(Player& player) {
  constexpr uint64_t kLarge = uint64_t{3} << 40;
  GinRank& rank = player.rank;
  const Spot from = player.source.window.at(0);
  const Spot to = player.target.window.at(0);
  rank.put({rank.peer, from, to, kBulk, player.own_signal(), kLarge});
  const size_t count = 3 * rank.depth;
  for (size_t i = 0; i < count; ++i)
    rank.put({rank.peer, from, player.target.window.at(spare(i)), i % 2, player.own_signal()});
  rank.finish();
  poison(player.source.pages.bytes());
  player.await(rank.peer, kLarge + count);
  require(!first_wrong(player.target.bytes(0, kBulk), rank.peer), "a put was done while its source was still needed");
  player.meet();
  require(player.signal(rank.peer) == kLarge + count && player.signal(rank.self) == 0,
          "the signals are {} and {}, not {} and 0", player.signal(rank.peer), player.signal(rank.self),
          kLarge + count);
}

void gets(Player& player) {
  GinRank& rank = player.rank;
  if (!rank.gin.can_get()) return;
  for (const uint32_t from : {rank.peer, rank.self}) {
    Player::for_each_size([&](size_t offset, size_t size) {
      rank.get({from, player.source.window.at(offset), player.target.window.at(from * kLane + offset), size});
    });
    // Both ranks ask for all they may at once, and must still answer each other.
    for (size_t i = 0; i < rank.depth; ++i)
      rank.get({from, player.source.window.at(0), player.target.window.at(from * kLane + spare(i)), 1});
    rank.flush(from, player.own_signal().window);
    rank.finish();
    player.require_lane(from, "after a get and a flush");
  }
}

/// Calls `play` with each table that has proxy devices for host memory.
void with_each_table(Subject& subject, auto play) {
  export_default("BRAID_GIN", "1");
  subject.context();
  bool any = false;
  for (const GinSymbol& symbol : kGinSymbols) {
    const std::unique_ptr<Gin> gin = subject.plugin().gin(symbol);
    if (!gin || gin->init() != BRAID_NCCL_SUCCESS) continue;
    int devices = 0;
    Properties properties{};
    if (gin->devices(&devices) == BRAID_NCCL_SUCCESS && subject.device < devices)
      require_success(gin->get_properties(subject.device, &properties), "getProperties");
    if (properties.device_type == BRAID_GIN_PROXY && (properties.ptr_support & BRAID_NCCL_PTR_HOST) != 0) {
      any = true;
      set_topic(symbol.name);
      play(*gin);
    }
    require_success(gin->finalize(), "finalize");
  }
  if (!any) skip("has no one-sided table for proxy mode and host memory");
}

template <void (*play)(Player&), uint32_t Number>
void side(Subject& subject) {
  with_each_table(subject, [&](Gin& gin) {
    Player player(gin, subject, Number);
    play(player);
    player.meet();
  });
}

// After an abort errors are expected, so the table is called directly.
template <uint32_t Number>
void abort_side(Subject& subject) {
  with_each_table(subject, [&](Gin& gin) {
    const GinRank rank(gin, subject.device, subject.peer, Number);
    Pages source(4 * kBulk);
    Pages target(4 * kBulk);
    std::optional<GinWindow> from(std::in_place, rank, source.bytes());
    std::optional<GinWindow> to(std::in_place, rank, target.bytes());
    const auto flood = [&] {
      void* request = nullptr;
      for (size_t at = 0; at < 4 * kBulk; at += kBulk) gin.put({rank.peer, from->at(at), to->at(at), kBulk}, &request);
    };
    flood();
    if (Number == 0) {
      to.reset();
      poison(target.bytes());
      from.reset();
      source.revoke();
    }
    subject.peer->meet();
    if (Number == 1) flood();
    linger([&] { gin.progress(); });
    subject.peer->meet();
    require(Number == 1 || !first_written(target.bytes()), "a window was written after its deregMrSym");
  });
}

constexpr Case one_sided(const char* name, const char* rule, void (*first)(Subject&), void (*second)(Subject&)) {
  return {.name = name, .rule = rule, .run = first, .run_peer = second, .newest_only = true};
}

constexpr Case kCases[] = {
    one_sided("gin_put", "Puts to a peer and to itself arrive whole, before a signal that follows them.", side<puts, 0>,
              side<puts, 1>),
    one_sided("gin_signal", "No put is refused, each signal counts once, and a put is done only with its source.",
              side<signals, 0>, side<signals, 1>),
    one_sided("gin_get", "Gets in both directions at once are answered, and a flush ends.", side<gets, 0>,
              side<gets, 1>),
    one_sided("gin_abort", "With puts open in both directions, deregMrSym ends all access and the closes return.",
              abort_side<0>, abort_side<1>),
};

}  // namespace

std::span<const Case> one_sided_cases() { return kCases; }

}  // namespace braid::cli
