// A packet is a flat JSON array of whole numbers and strings: its fields in order, and each list after its length.
// No tree is built, because freeing one allocates, and would end a process that is out of memory.
#include "control/codec.h"

#include <nlohmann/json.hpp>
#include <tuple>

namespace braid::control {
namespace {

using nlohmann::json;
using namespace message;

template <class T, class Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

auto fields(Is<Nic> auto& x) {
  return std::tie(x.name, x.ip, x.prefix, x.infiniband, x.kind, x.unplugged, x.megabits, x.mtu);
}
auto fields(Is<Identity> auto& x) {
  return std::tie(x.id, x.host, x.device, x.backend, x.mover, x.chunk_bytes, x.nics, x.standbys, x.measures_writes,
                  x.gpu_memory, x.interfaces, x.protocols, x.rules, x.pid, x.rank, x.alias);
}
auto fields(Is<SocketAddress> auto& x) { return std::tie(x.ip, x.port); }
auto fields(Is<Hello> auto& x) { return std::tie(x.identity, x.addresses, x.earlier_peers); }
auto fields(Is<Connect> auto& x) { return std::tie(x.token, x.sender); }
auto fields(Is<Accept> auto& x) { return std::tie(x.sender, x.receiver); }
auto fields(Is<Close> auto& x) {
  return std::tie(x.connection, x.cause, x.frames, x.completed, x.received, x.delivered);
}
auto fields(Is<RailEnd> auto& x) { return std::tie(x.rail, x.epoch, x.address, x.ready); }
auto fields(Is<PathEnd> auto& x) { return std::tie(x.rail, x.address); }
auto fields(Is<Fence> auto& x) { return std::tie(x.epoch, x.paths_per_rail, x.paths, x.posted); }
auto fields(Is<BufferLedger> auto& x) { return std::tie(x.receive, x.buffer, x.chunks.bits, x.size); }
auto fields(Is<ConnectionLedger> auto& x) { return std::tie(x.connection, x.next_receive, x.buffers); }
auto fields(Is<Fenced> auto& x) { return std::tie(x.epoch, x.addresses, x.ledgers, x.doubtful); }
auto fields(Is<Resume> auto& x) { return std::tie(x.epoch, x.delivered); }
auto fields(Is<PathsLost> auto& x) { return std::tie(x.epoch); }
auto fields(Is<Ping> auto& /*x*/) { return std::tie(); }
auto fields(Is<Leave> auto& /*x*/) { return std::tie(); }
auto fields(Is<ControlPacket> auto& x) { return std::tie(x.session, x.number, x.received); }

template <class T>
concept Whole = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept Growing = requires(T list) {
  list.emplace_back();
};

template <class T>
void write(std::string& line, const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    line += json(value).dump(-1, ' ', false, json::error_handler_t::replace) + ',';
  } else if constexpr (Whole<T>) {
    line += std::to_string(static_cast<uint64_t>(value)) + ',';
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (Growing<T>) write(line, value.size());
    for (const auto& item : value) write(line, item);
  } else {
    std::apply([&](const auto&... field) { (write(line, field), ...); }, fields(value));
  }
}

/// Collects the items of a line from the parser, and hands them out in order.
class Reader final : public json::json_sax_t {
 public:
  bool done() const { return next_ == items_.size(); }

  template <class T>
  bool read(T& value) {
    if constexpr (std::is_same_v<T, std::string> || Whole<T>) {
      auto* item = done() ? nullptr : std::get_if<std::conditional_t<Whole<T>, uint64_t, T>>(&items_[next_++]);
      if (item != nullptr) value = static_cast<T>(std::move(*item));
      return item != nullptr;
    } else if constexpr (Growing<T>) {
      size_t length = 0;
      bool sound = read(length);
      while (sound && value.size() < length) sound = read(value.emplace_back());
      return sound;
    } else if constexpr (std::ranges::range<T>) {
      return std::ranges::all_of(value, [&](auto& item) { return read(item); });
    } else {
      return std::apply([&](auto&... field) { return (read(field) && ...); }, fields(value));
    }
  }

  template <size_t Kind = 0>
  bool read_message(size_t kind, Message& message) {
    if constexpr (Kind == std::variant_size_v<Message>)
      return false;
    else
      return kind == Kind ? read(message.emplace<Kind>()) : read_message<Kind + 1>(kind, message);
  }

  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool start_array(size_t /*length*/) override { return !std::exchange(opened_, true); }
  bool end_array() override { return true; }

  bool null() override { return false; }
  bool boolean(bool /*value*/) override { return false; }
  bool number_integer(number_integer_t /*value*/) override { return false; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return false; }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*length*/) override { return false; }
  bool key(string_t& /*value*/) override { return false; }
  bool end_object() override { return false; }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const json::exception& /*error*/) override {
    return false;
  }

 private:
  bool add(auto item) {
    items_.emplace_back(std::move(item));
    return true;
  }

  std::vector<std::variant<uint64_t, std::string>> items_;
  size_t next_ = 0;
  bool opened_ = false;
};

}  // namespace

std::string encode(const ControlPacket& packet) {
  std::string line = "[";
  write(line, packet);
  if (packet.message) {
    write(line, packet.message->index());
    std::visit([&](const auto& body) { write(line, body); }, *packet.message);
  }
  line.back() = ']';
  return line;
}

std::optional<ControlPacket> decode(std::string_view line) {
  Reader reader;
  ControlPacket packet;
  if (!json::sax_parse(line, &reader) || !reader.read(packet)) return {};
  size_t kind = 0;
  const bool sound = reader.done() || (reader.read(kind) && reader.read_message(kind, packet.message.emplace()));
  return sound && reader.done() ? std::optional(std::move(packet)) : std::nullopt;
}

}  // namespace braid::control
