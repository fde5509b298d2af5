// Fabrics, domains, address vectors and queues.
#include <algorithm>
#include <cstring>

#include "standin/ofi/endpoint.h"

namespace braid::standin::ofi {
namespace {

int open_extension(fid* /*handle*/, const char* /*name*/, uint64_t /*flags*/, void** /*out*/, void* /*context*/) {
  return -FI_ENOSYS;
}

template <class Object>
fid fid_for(size_t kind, void* context) {
  static fi_ops operations{.size = sizeof operations, .close = close_object<Object>, .ops_open = open_extension};
  return {kind, context, &operations};
}

int insert(fid_av* handle, const void* addresses, size_t count, fi_addr_t* out, uint64_t /*flags*/, void* /*context*/) {
  attempt([&] {
    auto& table = object_of<Table>(handle);
    for (size_t i = 0; i < count; ++i) {
      Address address;
      std::memcpy(&address, static_cast<const char*>(addresses) + i * sizeof address, sizeof address);
      if (table.find(address) == FI_ADDR_NOTAVAIL) table.entries.emplace_back(address);
      if (out != nullptr) out[i] = table.find(address);
    }
  });
  return static_cast<int>(count);
}

int open_table(fid_domain* domain, fi_av_attr* /*attributes*/, fid_av** out, void* context) {
  static fi_ops_av operations{.size = sizeof operations,
                              .insert = insert,
                              .remove = [](fid_av* handle, fi_addr_t* list, size_t count, uint64_t) {
                                return attempt([&] {
                                  for (const fi_addr_t entry : std::span(list, count))
                                    object_of<Table>(handle).entries.at(entry).reset();
                                });
                              }};
  return attempt([&] {
    *out = new Table(object_of<Domain>(domain));
    **out = {fid_for<Table>(FI_CLASS_AV, context), &operations};
  });
}

Completion take_first(Queue& queue) {
  const Completion first = queue.completions.front();
  queue.completions.pop_front();
  if ((first.entry.flags & FI_REMOTE_WRITE) != 0) --queue.immediates;
  return first;
}

ssize_t read_from(fid_cq* handle, void* entries, size_t count, fi_addr_t* sources) {
  auto& queue = object_of<Queue>(handle);
  size_t taken = 0;
  bool failed = false;
  attempt([&] {
    queue.events = 0;
    for (Endpoint* endpoint : queue.domain->endpoints)
      if (endpoint->completes_in(queue)) endpoint->run(true);
    for (; !queue.completions.empty() && !(failed = queue.completions.front().error != 0) && taken < count; ++taken) {
      const Completion next = take_first(queue);
      std::memcpy(static_cast<char*>(entries) + taken * queue.entry_size, &next.entry, queue.entry_size);
      if (sources != nullptr) sources[taken] = next.source;
    }
  });
  if (taken > 0) return static_cast<ssize_t>(taken);
  return failed ? -FI_EAVAIL : -FI_EAGAIN;
}

ssize_t read_error(fid_cq* handle, fi_cq_err_entry* out, uint64_t /*flags*/) {
  const int result = attempt([&] {
    auto& queue = object_of<Queue>(handle);
    if (queue.completions.size() == queue.events || queue.completions.front().error == 0) refuse(FI_EAGAIN);
    const Completion next = take_first(queue);
    *out = {.op_context = next.entry.op_context, .flags = next.entry.flags, .err = next.error};
  });
  return result == 0 ? 1 : result;
}

int open_queue(fid_domain* parent, fi_cq_attr* attributes, fid_cq** out, void* context) {
  static fi_ops_cq operations{
      .size = sizeof operations,
      .read = [](fid_cq* handle, void* entries, size_t count) { return read_from(handle, entries, count, nullptr); },
      .readfrom = read_from,
      .readerr = read_error,
      .strerror = [](fid_cq*, int, const void*, char*, size_t) { return "stand-in"; }};
  constexpr size_t kEntrySizes[] = {sizeof(fi_cq_entry), sizeof(fi_cq_entry), sizeof(fi_cq_msg_entry),
                                    sizeof(fi_cq_data_entry), sizeof(fi_cq_tagged_entry)};
  return attempt([&] {
    auto& domain = object_of<Domain>(parent);
    if (domain.nic.cxi && domain.queues == 32) refuse(FI_ENOSPC);
    auto* queue = new Queue(domain);
    const size_t usual = domain.nic.cxi ? cxi_number("FI_CXI_DEFAULT_CQ_SIZE", 1024) : 8192;
    queue->size = attributes->size != 0 ? attributes->size : usual;
    queue->entry_size = kEntrySizes[attributes->format];
    *(*out = queue) = {fid_for<Queue>(FI_CLASS_CQ, context), &operations};
  });
}

// No error is without a post here, so it stays empty.
int open_events(fid_fabric* fabric, fi_eq_attr* /*attributes*/, fid_eq** out, void* context) {
  static fi_ops_eq operations{.size = sizeof operations,
                              .readerr = [](fid_eq*, fi_eq_err_entry*, uint64_t) { return ssize_t{-FI_EAGAIN}; }};
  return attempt([&] {
    *out = new Events(object_of<Fabric>(fabric));
    **out = {fid_for<Events>(FI_CLASS_EQ, context), &operations};
  });
}

void run_engine(Domain* domain) {
  std::unique_lock lock(big_lock());
  while (!domain->closing) {
    bool busy = false;
    for (Endpoint* endpoint : domain->endpoints) busy |= endpoint->run(false);
    domain->wake.wait_until(lock, std::chrono::system_clock::now() + std::chrono::milliseconds(busy ? 1 : 10));
  }
}

int close_domain(fid* handle) {
  auto& domain = object_of<Domain>(handle);
  const int result = attempt([&] {
    require(domain.users == 0, "a domain is closed while something in it is open", FI_EBUSY);
    domain.closing = true;
    domain.wake.notify_one();
  });
  if (result != 0) return result;
  domain.engine.join();
  return close_object<Domain>(handle);
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** out, void* context) {
  static fi_ops basic{.size = sizeof basic, .close = close_domain, .ops_open = open_extension};
  static fi_ops_domain operations{
      .size = sizeof operations, .av_open = open_table, .cq_open = open_queue, .endpoint = open_endpoint};
  return attempt([&] {
    const auto nic = std::ranges::find(nics(), info->domain_attr->name, &Nic::domain_name);
    require(nic != nics().end(), "a domain has an unknown name");
    const size_t vni = nic->cxi ? cxi_number("SLINGSHOT_VNIS", nic->vni) : 0;
    if (nic->cxi && vni == 0) {
      // The half-made domain stays. The real fabric is then freed all the same, and the next call crashes.
      static auto* const half_made = new std::deque<Use<Fabric>>;
      half_made->emplace_back(object_of<Fabric>(fabric));
      refuse(FI_ENOSYS);
    }
    auto* domain = new Domain(object_of<Fabric>(fabric), *nic);
    domain->caps = info->caps;
    domain->vni = vni;
    domain->provider_keys = (info->domain_attr->mr_mode & FI_MR_PROV_KEY) != 0;
    domain->writedata =
        !nic->cxi || (nic->has_writedata && domain->provider_keys && cxi_number("FI_CXI_ENABLE_WRITEDATA", 0) != 0);
    *(*out = domain) = {{FI_CLASS_DOMAIN, context, &basic}, &operations, &region_makers};
    domain->engine = std::thread(run_engine, domain);
  });
}

}  // namespace

fi_addr_t Table::find(const Address& address) const {
  const auto found = std::ranges::find(entries, std::optional(address));
  return found != entries.end() ? found - entries.begin() : FI_ADDR_NOTAVAIL;
}

void Queue::add(const Completion& completion) {
  const bool immediate = (completion.entry.flags & FI_REMOTE_WRITE) != 0;
  if (immediate && domain->nic.cxi && immediates == cxi_number("FI_UNIVERSE_SIZE", 1024))
    return breach("unpolled immediates exceed FI_UNIVERSE_SIZE");
  if (completions.size() == size) return breach("a completion queue overflows");
  immediates += immediate ? 1 : 0;
  if (domain->nic.cxi && std::this_thread::get_id() == domain->engine.get_id()) {
    completions.push_back(completion);
    ++events;
  } else {
    completions.insert(completions.end() - static_cast<ptrdiff_t>(events), completion);
  }
}

int open_fabric(fi_fabric_attr* attributes, fid_fabric** out, void* context) {
  static fi_ops_fabric operations{.size = sizeof operations, .domain = open_domain, .eq_open = open_events};
  const std::string_view name = attributes->name;
  const Kind efa = name == "efa" ? Kind::efa : Kind::direct;
  *out = new Fabric{{fid_for<Fabric>(FI_CLASS_FABRIC, context), &operations}, {}, name == "cxi" ? Kind::cxi : efa};
  return 0;
}

}  // namespace braid::standin::ofi
