#include "core/transfer/flush.h"

#include <bit>

#include "base/log.h"
#include "core/session/device_context.h"

namespace braid {

bool Flush::ask_nics(const Connection& connection) {
  if (abandoned()) return false;
  Transport& transport = connection.peer().context().transport();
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
  DeviceContext& context = connection.peer().context();
  const NicSet bit = NicSet{1} << nic;
  const char* cause = marks[nic].trouble;
  if (context.flush_by_runtime(byte)) {
    writers = {};
    return context.flush_troubles().add(nic, cause, true);
  }
  if ((writers.counted & bit) == 0) {
    writers = writers.among(~bit);
    return;
  }
  context.flush_troubles().add(nic, cause, false);
  if (!troubled_since) troubled_since = context.awake();
  if (context.awake() - *troubled_since < context.config().peer_timeout) return;
  throw Error(Fault::system,
              "{}: nothing proves that the GPU can see what {} wrote, as that NIC could not flush for {:.0f} s ({}); "
              "check it, and that it may read from itself, and restart the job",
              connection.name(), context.identity().nics[nic].name, seconds(context.config().peer_timeout), cause);
}

void FlushTroubles::report(const Identity& here) {
  for (size_t nic = 0; nic < here.nics.size(); ++nic) {
    for (const bool bypassed : {false, true}) {
      Trouble& trouble = troubles_[nic][bypassed ? 1 : 0];
      if (trouble.cause == nullptr || std::exchange(trouble.reported, true)) continue;
      log::warn("{}/{} cannot flush GPU memory ({}), so {}; check that NIC, and that it may read from itself",
                here.host, here.nics[nic].name, trouble.cause,
                bypassed ? "the GPU's driver does it, which is slower" : "what it wrote waits until it can");
    }
  }
}

}  // namespace braid
