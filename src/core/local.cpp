#include "core/local.h"

#include "core/transfer/receiver.h"

namespace braid {
namespace {

Receiver* receiver_of(const ConnectionTable& table, Immediate immediate) {
  Connection* connection = table.at(immediate.connection);
  return connection != nullptr && !connection->sends() ? static_cast<Receiver*>(connection) : nullptr;
}

}  // namespace

Local::Local(Identity identity, const Config& config, std::unique_ptr<Transport> transport)
    : connections(config.first_sequence),
      identity_(std::move(identity)),
      config_(config),
      transport_(std::move(transport)),
      random_(identity_.id) {}

Local::~Local() = default;

void Local::on_written(uint32_t immediate, size_t nic, size_t length) {
  const auto chunk = std::bit_cast<Immediate>(immediate);
  if (Receiver* receiver = receiver_of(connections, chunk)) receiver->on_written(chunk, nic, length);
}

void Local::on_received(uint32_t immediate, size_t length) {
  const auto chunk = std::bit_cast<Immediate>(immediate);
  if (Receiver* receiver = receiver_of(connections, chunk)) receiver->on_received(chunk, length);
}

void Local::report_flush_troubles() {
  for (size_t nic = 0; nic < identity_.nics.size(); ++nic) {
    for (const bool bypassed : {false, true}) {
      FlushTrouble& trouble = flush_troubles_[nic][bypassed ? 1 : 0];
      if (trouble.cause == nullptr || std::exchange(trouble.reported, true)) continue;
      log::warn("{}/{} cannot flush GPU memory ({}), so {}; check that NIC, and that it may read from itself",
                identity_.host, identity_.nics[nic].name, trouble.cause,
                bypassed ? "the GPU's driver does it, which is slower" : "what it wrote waits until it can");
    }
  }
}

}  // namespace braid
