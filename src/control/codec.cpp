#include "control/codec.h"

#include <nlohmann/json.hpp>

namespace braid {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Nic, name, ip, prefix)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Identity, id, host, device, backend, mover, chunk_bytes, nics)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ledger, words)

namespace message {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hello, identity)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Connect, token, sender)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Accept, sender, receiver)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Close, connection, cause, frames, completed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NotePath, epoch, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathEnd, nic, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fence, epoch, paths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferLedger, receive, buffer, chunks, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConnectionLedger, connection, next_receive, buffers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fenced, epoch, addresses, ledgers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Resume, epoch, delivered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathsLost, epoch)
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

std::string encode(const Message& message) {
  const json line = std::visit([&](const auto& body) { return json::array({message.index(), body}); }, message);
  return line.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

std::optional<Message> decode(std::string_view line) {
  try {
    const json parsed = json::parse(line);
    return read_body(parsed.at(0).get<size_t>(), parsed.at(1));
  } catch (const json::exception&) {
    return {};
  }
}

}  // namespace control
}  // namespace braid
