// The copier for both vendors, whose streams and events differ only in name.
#pragma once

#include <array>
#include <vector>

#include "gin/copier.h"
#include "host/gpu_runtime.h"

namespace braid::host {

/// A call of a runtime, found once.
template <class Signature>
class Bound {
 public:
  Bound(const GpuLibrary& library, Symbol<Signature> symbol) : call_(library.need(symbol)), name_(symbol.name) {}

  int attempt(auto... arguments) const { return call_(arguments...); }
  void operator()(auto... arguments) const { require(call_(arguments...)); }
  void require(int code) const {
    if (code != 0)
      throw Error(Fault::system, "{} gave error {}; see the job's other GPU errors, and the kernel's log", name_, code);
  }

 private:
  Signature* call_;
  const char* name_;
};

/// Makes a GPU the calling thread's own for a while. That thread is NCCL's, and is left as it was. Unless it is
/// relaxed, its calls would spoil a graph that another thread is capturing.
template <class Device>
class Visit {
 public:
  Visit(const Device& device, Bound<int(int*)> exchange_capture_mode)
      : device_(device), exchange_capture_mode_(exchange_capture_mode), before_(device.enter()) {
    exchange_capture_mode_.attempt(&mode_);
  }
  ~Visit() {
    exchange_capture_mode_.attempt(&mode_);
    device_.leave(before_);
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  const Device& device_;
  Bound<int(int*)> exchange_capture_mode_;
  int before_;
  int mode_ = streams::kRelaxedCapture;
};

/// `Device` is one vendor's GPU. It has `kCalls` and `copy`, and `enter` and `leave` to make it the thread's own.
template <class Device>
class GpuCopier final : public gin::Copier {
 public:
  GpuCopier(const GpuLibrary& library, int ordinal, std::atomic_flag& turn)
      : library_(library), device_(library, ordinal), turn_(turn) {}

  ~GpuCopier() override {
    const auto visit = enter();
    for (void* stream : streams_)
      if (stream != nullptr) destroy_stream_.attempt(stream);
    for (void* memory : pinned_) free_.attempt(memory);
  }

  /// Streams that wait for no other, at the highest priority.
  void open_streams() {
    const auto visit = enter();
    for (void*& stream : streams_) create_stream_(&stream, streams::kNonBlocking, streams::kUrgent);
  }

  std::span<std::byte> pin(size_t bytes) override {
    const auto visit = enter();
    void*& memory = pinned_.emplace_back();
    allocate_(&memory, bytes, streams::kPortable);
    return {static_cast<std::byte*>(memory), bytes};
  }

  std::unique_ptr<Mark> make_mark() override { return std::make_unique<Event>(*this); }

  void copy(Queue queue, void* to, const void* from, size_t bytes) override {
    const auto visit = enter();
    device_.copy(to, from, bytes, stream_of(queue));
  }

  void settle() noexcept override {
    const auto visit = enter();
    for (void* stream : streams_) wait_.attempt(stream);
  }

  std::atomic_flag& turn() override { return turn_; }

 private:
  Visit<Device> enter() const { return {device_, exchange_capture_mode_}; }

  class Event final : public Mark {
   public:
    explicit Event(const GpuCopier& copier) : copier_(copier) {
      const auto visit = copier_.enter();
      copier_.create_event_(&event_, streams::kUntimed);
    }
    ~Event() override {
      const auto visit = copier_.enter();
      copier_.destroy_event_.attempt(event_);
    }
    void set(Queue queue) override {
      const auto visit = copier_.enter();
      copier_.record_(event_, copier_.stream_of(queue));
    }
    bool reached() override {
      const auto visit = copier_.enter();
      const int code = copier_.query_.attempt(event_);
      if (code != streams::kNotReady) copier_.query_.require(code);
      return code == 0;
    }

   private:
    const GpuCopier& copier_;
    void* event_ = nullptr;
  };

  void* stream_of(Queue queue) const { return streams_[static_cast<size_t>(queue)]; }

  static constexpr const streams::Calls& kCalls = Device::kCalls;
  const GpuLibrary& library_;
  Bound<int(void**, unsigned, int)> create_stream_{library_, kCalls.create_stream};
  Bound<int(void*)> destroy_stream_{library_, kCalls.destroy_stream};
  Bound<int(void*)> wait_{library_, kCalls.wait};
  Bound<int(void**, unsigned)> create_event_{library_, kCalls.create_event};
  Bound<int(void*)> destroy_event_{library_, kCalls.destroy_event};
  Bound<int(void*, void*)> record_{library_, kCalls.record};
  Bound<int(void*)> query_{library_, kCalls.query};
  Bound<int(void**, size_t, unsigned)> allocate_{library_, kCalls.allocate};
  Bound<int(void*)> free_{library_, kCalls.free};
  Bound<int(int*)> exchange_capture_mode_{library_, kCalls.exchange_capture_mode};
  Device device_;
  std::atomic_flag& turn_;
  std::array<void*, kQueues> streams_{};
  std::vector<void*> pinned_;
};

template <class Device>
std::unique_ptr<gin::Copier> open_gpu_copier(const GpuLibrary& library, int ordinal) {
  // GPUs that share one only wait for each other.
  static std::array<std::atomic_flag, 64> turns;
  try {
    auto copier = std::make_unique<GpuCopier<Device>>(library, ordinal, turns[ordinal % turns.size()]);
    copier->open_streams();
    return copier;
  } catch (const Error& error) {
    throw Error(error.fault(), "{} cannot copy to and from GPU {}: {}", library.file, ordinal, error.what());
  }
}

}  // namespace braid::host
