// A model of the time that writes take in a network of two switches. NICs with odd numbers are on one, and the rest on
// the other. A flow between them takes the uplink that its label hashes to. Flows share each link max-min fairly, as
// under perfect congestion control, and nothing is lost.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <vector>

namespace null_verbs {

constexpr int kMostNics = 8;

class Wire {
 public:
  using Time = std::chrono::duration<double, std::nano>;
  using Action = std::function<void()>;

  /// A ConnectX-6 at 100 Gb/s. NVIDIA's manual gives 215 million messages a second, and 0.6 us between two of them. The
  /// rest of the latency is assumed, for switches.
  static constexpr double kBytesPerNanosecond = 12.5;
  static constexpr Time kRequestTime{1e3 / 215};
  static constexpr Time kLatency{2000};
  static constexpr size_t kUplinks = 4;

  struct Route {
    size_t from;
    size_t to;
    uint64_t label;
  };

  /// The first uplink has `slow_share` of the others' speed.
  Wire(uint64_t seed, double slow_share);

  size_t uplink_of(const Route& route) const;
  /// Queues a write behind the flow's earlier ones, which take the new route too. `land` runs when it has arrived.
  void send(uint32_t flow, const Route& route, size_t bytes, Action land);
  /// Runs it one latency from now, as for an acknowledgement.
  void delay(Action action) { delayed_.push_back({now_ + kLatency, std::move(action)}); }
  /// Runs all that is due by then, in order.
  void advance(Time until);

 private:
  /// Each NIC's two directions, and each uplink's.
  static constexpr size_t kLinks = 2 * (kMostNics + kUplinks);

  struct Write {
    double bytes;
    Action land;
  };
  struct Flow {
    std::vector<size_t> links;
    std::deque<Write> writes;
    double rate = 0;
  };
  struct Delayed {
    Time due;
    Action action;
  };

  void share_links();

  uint64_t seed_;
  std::array<double, kLinks> speeds_{};
  std::map<uint32_t, Flow> flows_;
  std::vector<Flow*> busy_;
  bool shared_ = true;  ///< The rates are right for the flows that are busy.
  std::deque<Delayed> delayed_;
  Time now_{};
};

}  // namespace null_verbs
