#include "core/transfer/flush.h"

#include <bit>

namespace braid {

bool Flush::ask_nics(const Connection& connection) {
  if (abandoned()) return false;
  Transport& transport = connection.local().transport();
  for (NicSet left = writers.all(); left != 0; left &= (left - 1) & writers.all()) {
    const auto nic = static_cast<size_t>(std::countr_zero(left));
    if (transport.flush(nic, *region, byte, marks[nic]))
      writers = writers.among(~(NicSet{1} << nic));
    else if (marks[nic].trouble != nullptr)
      on_trouble(connection, nic);
  }
  return writers.all() == 0;
}

void Flush::on_trouble(const Connection& connection, size_t nic) {
  Local& local = connection.local();
  const NicSet bit = NicSet{1} << nic;
  const char* cause = marks[nic].trouble;
  if (local.flush_by_runtime(byte)) {
    writers = {};
    return local.on_flush_trouble(nic, cause, true);
  }
  if ((writers.counted & bit) == 0) {
    writers = writers.among(~bit);
    return;
  }
  local.on_flush_trouble(nic, cause, false);
  if (!troubled_since) troubled_since = local.awake();
  if (local.awake() - *troubled_since < local.config().peer_timeout) return;
  throw Error(Fault::system,
              "{}: nothing proves that the GPU can see what {} wrote, as that NIC could not flush for {:.0f} s ({}); "
              "check it, and that it may read from itself, and restart the job",
              connection.name(), local.identity().nics[nic].name, seconds(local.config().peer_timeout), cause);
}

}  // namespace braid
