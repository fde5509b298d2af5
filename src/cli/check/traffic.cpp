#include "cli/check/traffic.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "cli/driver/outcome.h"

namespace braid::cli {
namespace {

constexpr size_t kGuard = 128;

size_t region_size(const Message& message) {
  return (message.skew + message.size + message.slack + kGuard - 1) / kGuard * kGuard + 2 * kGuard;
}

size_t total_size(const Script& script) {
  size_t total = 0;
  for (const auto& group : script) {
    for (const Message& message : group) total += region_size(message);
  }
  return total;
}

}  // namespace

Script singles(std::initializer_list<size_t> sizes, size_t slack) {
  Script script;
  for (const size_t size : sizes) script.push_back({{.size = size, .slack = slack}});
  return script;
}

Script assorted() { return singles({8, 4 << 10, 128 << 10, 1 << 20, 64}); }

Side::Side(const Comm& comm, const Script& script, const Placement& where)
    : comm_(comm), buffer_(comm, total_size(script), where) {
  Bytes rest = buffer_.bytes();
  uint64_t seed = 0;
  for (const auto& group : script) {
    std::vector<Placed>& placed = groups_.emplace_back();
    for (const Message& message : group) {
      const Bytes region = rest.first(region_size(message));
      placed.push_back({message, region, region.subspan(kGuard + message.skew, message.size + message.slack), seed++});
      rest = rest.subspan(region.size());
    }
  }
}

Sender::Sender(const Comm& comm, const Script& script, const Placement& where) : Side(comm, script, where) {
  for (const auto& group : groups_) queue_.insert(queue_.end(), group.begin(), group.end());
  for (const Placed& message : queue_) fill_pattern(message.room.first(message.size), message.seed);
  buffer_.store(bytes());
}

bool Sender::post() {
  if (all_posted() || full()) return false;
  const Placed& message = queue_[posted_];
  void* request = comm_.isend(buffer_.part(message.room.first(message.size), message.tag));
  if (!request) return false;
  open_.push_back(request);
  ++posted_;
  return true;
}

bool Sender::reap() {
  int size = 0;
  if (open_.empty() || !comm_.test(open_.front(), std::span(&size, wants_sizes ? 1 : 0))) return false;
  const Placed& message = queue_[posted_ - open_.size()];
  open_.pop_front();
  poison(message.room);
  buffer_.store(message.room);
  require(!wants_sizes || static_cast<size_t>(size) == message.size, "test reported {} bytes for a send of {}", size,
          message.size);
  return true;
}

Receiver::Receiver(const Comm& comm, const Script& script, const Placement& where) : Side(comm, script, where) {
  poison(bytes());
  buffer_.store(bytes());
  for (auto& group : groups_) {
    std::sort(group.begin(), group.end(), [](const Placed& a, const Placed& b) { return a.tag < b.tag; });
  }
}

bool Receiver::post() {
  if (all_posted() || full()) return false;
  std::vector<Part> parts;
  for (const Placed& message : groups_[posted_]) parts.push_back(buffer_.part(message.room, message.tag));
  void* request = comm_.irecv(parts);
  if (!request) return false;
  open_.push_back(request);
  ++posted_;
  return true;
}

void Receiver::fill(const char* step) {
  poll_until(step, [&] { return !post() && full(); });
}

void Receiver::fetch(const std::vector<Placed>& group) const {
  std::vector<Part> parts;
  parts.reserve(group.size());
  for (const Placed& message : group) parts.push_back(buffer_.part(message.room.first(message.size), message.tag));
  if (std::ranges::any_of(parts, [](const Part& part) { return part.size > 0; })) comm_.flush(parts);
  for (const Placed& message : group) buffer_.load(message.region);
}

bool Receiver::reap() {
  if (open_.empty()) return false;
  const size_t index = posted_ - open_.size();
  const std::vector<Placed>& group = groups_[index];
  std::array<int, kMaxGroup> sizes{};
  if (!comm_.test(open_.front(), std::span(sizes).first(wants_sizes ? group.size() : 0))) return false;
  open_.pop_front();
  if (buffer_.placement.on_gpu()) fetch(group);

  for (size_t i = 0; i < group.size(); ++i) {
    const Placed& message = group[i];
    const std::string which =
        formatted("receive {} (tag {}, {} bytes sent into {})", index, message.tag, message.size, message.room.size());
    require(!wants_sizes || static_cast<size_t>(sizes[i]) == message.size, "test reported {} bytes for {}", sizes[i],
            which);
    if (const auto wrong = first_wrong(message.room.first(message.size), message.seed)) {
      fail("wrong byte at offset {} of {}", *wrong, which);
    }
    // The unused end of the room counts as a guard: it may never hold a plugin's scratch data.
    const size_t start = kGuard + message.skew;
    require(!first_written(message.region.first(start)), "bytes were written before the buffer of {}", which);
    require(!first_written(message.region.subspan(start + message.size)), "bytes were written after the end of {}",
            which);
  }
  return true;
}

void transfer(const CommPair& pair, const Script& script) {
  Sender sender(*pair.send, script);
  Receiver receiver(*pair.receive, script);
  finish(sender, receiver);
}

}  // namespace braid::cli
