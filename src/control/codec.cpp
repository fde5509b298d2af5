#include "control/codec.h"

#include <nlohmann/json.hpp>

namespace braid {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Nic, name, ip, prefix, infiniband)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Identity, id, host, device, backend, mover, chunk_bytes, nics, standbys,
                                                measured_bytes, gpu_memory, interfaces, protocols, rules, pid, rank,
                                                alias)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SocketAddress, ip, port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ledger, words)

namespace message {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hello, identity, addresses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Connect, token, sender)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Accept, sender, receiver)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Close, connection, cause, frames, completed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RailEnd, rail, epoch, address, ready)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathEnd, rail, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fence, epoch, paths_per_rail, paths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferLedger, receive, buffer, chunks, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConnectionLedger, connection, next_receive, buffers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Fenced, epoch, addresses, ledgers, doubtful)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Resume, epoch, delivered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathsLost, epoch)
void to_json(nlohmann::json& /*json*/, const Ping& /*ping*/) {}
void from_json(const nlohmann::json& /*json*/, Ping& /*ping*/) {}
}  // namespace message

namespace control {
namespace {

using nlohmann::json;

template <size_t Kind = 0>
std::optional<Message> read_body(size_t kind, const json& body) {
  if constexpr (Kind == std::variant_size_v<Message>)
    return {};
  else
    return kind == Kind ? body.get<std::variant_alternative_t<Kind, Message>>() : read_body<Kind + 1>(kind, body);
}

}  // namespace

std::string encode(const Letter& letter) {
  json line = json::array({letter.session, letter.number, letter.received});
  if (letter.message) {
    line.push_back(letter.message->index());
    std::visit([&](const auto& body) { line.emplace_back(body); }, *letter.message);
  }
  return line.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

std::optional<Letter> decode(std::string_view line) {
  try {
    // No field is a fraction, and converting a huge one to an integer is undefined.
    const json parsed = json::parse(line, [](int, json::parse_event_t, json& value) {
      if (value.is_number_float()) value = nullptr;
      return true;
    });
    Letter letter{parsed.at(0).get<uint64_t>(), parsed.at(1).get<Sequence>(), parsed.at(2).get<Sequence>()};
    if (parsed.size() == 3) return letter;
    letter.message = read_body(parsed.at(3).get<size_t>(), parsed.at(4));
    return letter.message ? std::optional(std::move(letter)) : std::nullopt;
  } catch (const json::exception&) {
    return {};
  }
}

}  // namespace control
}  // namespace braid
