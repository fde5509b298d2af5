#pragma once

#include <atomic>
#include <filesystem>
#include <tuple>

#include "core/registrations.h"
#include "ib/gid.h"
#include "ib/queues.h"

namespace braid::ib {

/// A page of a GPU, registered without relaxed ordering.
struct FlushPage {
  const std::byte* byte;
  Owned<ibv_mr> registration;
};

/// An open verbs device, shared by all communicators: its ports, its memory and its events. Any thread may call it.
class Adapter {
 public:
  Adapter(ibv_device& device, const BackendOptions& options, const Verbs& plain, const Dialect& dialect);
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;

  const std::string& name() const { return name_; }
  /// "host/device".
  const std::string& where() const { return where_; }
  const std::filesystem::path& sysfs() const { return sysfs_; }
  const ibv_device_attr& limits() const { return limits_; }
  ibv_pd* pd() const { return pd_.get(); }
  /// Null if the device lacks the dialect's.
  QueueFactory* factory() const { return factory_.get(); }
  /// Ordinary RC, whatever the dialect.
  QueueFactory& plain_queues() const { return *plain_queues_; }

  /// Nothing unless the port is active.
  std::optional<ibv_port_attr> active_port(uint8_t port) const;
  std::optional<ibv_port_attr> query_port(uint8_t port) const;
  std::optional<Gid> read_gid(uint8_t port, int index, bool infiniband) const;
  std::vector<Gid> read_gids(uint8_t port, const ibv_port_attr& attributes) const;

  /// What the port can carry now. For a bond that is the sum of its working links.
  int megabits(uint8_t port) const;

  bool takes_dmabuf() const;
  /// The PCI path of its direct link to a GPU, if it has one.
  const std::string& direct_path() const { return direct_path_; }
  /// For braid's own buffers, which are polled and so are never relaxed.
  Owned<ibv_mr> register_buffer(std::span<std::byte> bytes) const;
  /// NCCL registers one buffer with many connections. They share a registration while any of them holds it.
  std::shared_ptr<ibv_mr> share(const Memory& memory, bool direct, bool relaxed);
  /// Null unless this memory's GPU needs one.
  const FlushPage* flush_page_for(const Memory& memory);

  static constexpr uint8_t kDevice = 0;
  /// Takes in the kernel's events, and returns how often the port or the whole device has failed.
  uint64_t failures(uint8_t port);

  /// A shim keeps tables of its own without a lock.
  std::mutex making;

 private:
  /// Only the very same range matches. Part of a larger one may have been unmapped since, and mapped anew.
  using Key = std::tuple<std::byte*, size_t, bool, bool, bool, bool>;

  void find_direct_link(ibv_device& device);
  Owned<ibv_mr> register_payload(const Memory& memory, bool direct, bool relaxed) const;

  const Verbs& verbs_;
  const Settings& settings_;
  std::string name_;
  std::string where_;
  std::filesystem::path sysfs_;
  Owned<ibv_context> context_;
  ibv_device_attr limits_{};
  Owned<ibv_pd> pd_;
  std::unique_ptr<QueueFactory> factory_;
  std::unique_ptr<QueueFactory> plain_queues_;
  std::string direct_path_;
  ibv_mr* (*register_direct_)(ibv_pd*, uint64_t, size_t, uint64_t, int, int, int) = nullptr;

  Registrations<Key, ibv_mr> registrations_;
  std::mutex flush_pages_mutex_;
  std::map<int, FlushPage> flush_pages_;               ///< By the ordinal of their GPU.
  std::array<std::atomic<uint64_t>, 256> failures_{};  ///< By port, or kDevice.
};

/// The folder that stands for /sys.
inline std::filesystem::path sysfs_root(const Adapter& adapter) {
  return adapter.sysfs().parent_path().parent_path().parent_path();
}

}  // namespace braid::ib
