// A model of the time that writes take in a network of two switches. NICs with odd numbers are on one, and the rest on
// the other. A flow between them takes the uplink that its label hashes to. Flows share each link max-min fairly, as
// under perfect congestion control, and nothing is lost. tests/standin/track uses it too.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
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
  static constexpr size_t kPorts = 32;

  struct Route {
    size_t from;
    size_t to;
    uint64_t label;
  };

  /// The uplinks hold up nothing until `limit_uplinks` is called.
  explicit Wire(double bytes_per_nanosecond);
  Wire(uint64_t seed, double slow_share) : Wire(kBytesPerNanosecond) { limit_uplinks(seed, slow_share); }

  /// Each uplink gets the speed of a NIC's link, but the first only `slow_share` of that.
  void limit_uplinks(uint64_t seed, double slow_share);
  /// Gives a NIC's link this share of its speed, in both directions.
  void slow_down(size_t port, double share);

  /// What switches hash on RoCE: the UDP port of a flow label. Without a label, the kernel derives one from the
  /// numbers.
  static uint64_t label_of(uint32_t flow_label, uint32_t queue_pair, uint32_t remote);
  size_t uplink_of(const Route& route) const;
  /// Queues a write behind the flow's earlier ones. Those that have not begun take the new route too. `land` runs when
  /// it has arrived.
  void send(uint32_t flow, const Route& route, size_t bytes, Action land);
  /// Runs it one latency from now, as for an acknowledgement.
  void delay(Action action) { delayed_.push_back({now_ + kLatency, std::move(action)}); }
  /// Runs all that is due by then, in order.
  void advance(Time until);
  Time now() const { return now_; }

 private:
  /// Each NIC's two directions, and each uplink's. The last stands for no uplink.
  static constexpr size_t kLinks = 2 * (kPorts + kUplinks) + 1;
  using Links = std::array<uint8_t, 3>;

  struct Bundle;
  struct Write {
    double bytes;
    Action land;
  };
  struct Flow {
    Bundle* bundle = nullptr;
    std::deque<Write> writes;
  };
  /// The flows that cross the same links. They have one rate, so the cost of an event does not grow with their number.
  struct Bundle {
    Links links;
    double rate = 0;
    double served = 0;  ///< Bytes, for each flow.
    /// Those that are busy, by the value of `served` at which their first write has left.
    std::multimap<double, Flow*> flows = {};
  };
  struct Delayed {
    Time due;
    Action action;
  };

  void start_write(Flow& flow);
  void share_links();

  double full_speed_;
  std::optional<uint64_t> seed_;
  std::array<double, kLinks> speeds_{};
  std::unordered_map<uint32_t, Flow> flows_;
  std::map<Links, Bundle> bundles_;
  std::vector<Bundle*> busy_;
  bool shared_ = true;  ///< The rates are right for the flows that are busy.
  std::deque<Delayed> delayed_;
  Time now_{};
};

}  // namespace null_verbs
