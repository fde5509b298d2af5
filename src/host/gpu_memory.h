// Memory of one GPU, as NCCL and RCCL allocate and export it. Only the command uses it: a plugin is handed its buffers.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/descriptor.h"
#include "host/gpu.h"

namespace braid::host {

/// Such as "0000:1a:00.0". Empty if the runtime does not say.
std::string bus_id_of(const Gpu& gpu, int ordinal);

/// Makes its GPU the current one of the calling thread for good, as that of NCCL's proxy is. Only that thread may use
/// it. Errors are thrown.
class GpuMemory {
 public:
  struct Dmabuf {
    Descriptor fd;
    uint64_t offset = 0;
  };

  class Kernel {
   public:
    virtual ~Kernel() = default;
    /// It runs beside copies. Each element points at one argument.
    virtual void launch(unsigned blocks, unsigned threads, std::span<void*> arguments) = 0;
    virtual void wait() = 0;
  };

  static std::unique_ptr<GpuMemory> open(const Gpu& gpu, int ordinal);
  virtual ~GpuMemory() = default;

  /// The CPU cannot touch the result, which may be longer than was asked.
  virtual std::span<std::byte> allocate(size_t bytes) = 0;
  virtual void free(std::span<std::byte> memory) noexcept = 0;
  /// Of a whole allocation. `by_pcie` is for a Data Direct NIC, which does not go by C2C.
  virtual Dmabuf export_dmabuf(std::span<std::byte> memory, bool by_pcie) = 0;
  /// Whether NCCL takes a completed receive to be visible on this GPU, and so calls no iflush.
  virtual bool orders_writes() const = 0;
  virtual std::unique_ptr<Kernel> compile(const char* ptx, const char* entry) = 0;

  /// Host memory that kernels can reach. It lasts as long as this does.
  std::span<std::byte> pin(size_t bytes) { return copier_->pin(bytes); }
  /// These return once the bytes have been copied.
  void store(std::byte* to, std::span<const std::byte> from);
  void load(std::span<std::byte> to, const std::byte* from);

 protected:
  GpuMemory(const Gpu& gpu, int ordinal);

 private:
  void copy(void* to, const void* from, size_t bytes);

  std::unique_ptr<gin::Copier> copier_;
  std::unique_ptr<gin::Copier::Mark> copied_;
  std::span<std::byte> bounce_;
};

}  // namespace braid::host
