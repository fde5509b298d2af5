#include "harness/workbench.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "base/format.h"

namespace harness {
namespace {

/// All ones is a NaN in every element type.
constexpr int kPoison = 0xff;
constexpr auto kGuard = [] {
  std::array<std::byte, 256> guard{};
  guard.fill(std::byte{kPoison});
  return guard;
}();

/// The output is read back through a window that holds the longest run of a pattern.
constexpr size_t kWindowBytes = Pattern::kPeriod * kFloat.bytes;

size_t total_bytes(const Pattern::Runs& runs) {
  return std::accumulate(runs.begin(), runs.end(), size_t{0}, [](size_t sum, auto run) { return sum + run.size(); });
}

size_t buffer_bytes(size_t largest_bytes, int ranks) {
  const size_t rounding = ranks * kFloat.bytes;
  return largest_bytes + rounding + kGuard.size();
}

}  // namespace

Workbench::Workbench(Communicator& communicator, size_t largest_bytes, uint64_t salt)
    : communicator_(communicator),
      largest_bytes_(largest_bytes),
      iteration_(salt << 32),
      stream_(make_stream()),
      plain_input_(allocate_on_device(buffer_bytes(largest_bytes, communicator.ranks()))),
      plain_output_(allocate_on_device(buffer_bytes(largest_bytes, communicator.ranks()))),
      window_(allocate_pinned(kWindowBytes)) {}

void Workbench::register_buffers() {
  for (std::byte* buffer : {plain_input_.get(), plain_output_.get()}) {
    void* handle = nullptr;
    require(ncclCommRegister(communicator_.get(), buffer, buffer_bytes(largest_bytes_, communicator_.ranks()), &handle),
            "ncclCommRegister");
    // An abort has ended them all.
    registrations_.emplace_back(handle, [this](void* registration) {
      if (communicator_.get() != nullptr) ncclCommDeregister(communicator_.get(), registration);
    });
  }
}

void Workbench::select(const std::string& operation, const ElementType& type, size_t bytes) {
  description_ = braid::formatted("{} of {} bytes of {}", operation, bytes, type.name);
  if (bytes > largest_bytes_) throw std::invalid_argument(description_ + " does not fit the buffers");
  pattern_ = &Pattern::of(type, communicator_.ranks());
  const bool in_windows = needs_exchange(operation);
  if (in_windows && !exchange_)
    exchange_ = Exchange::make(communicator_, buffer_bytes(largest_bytes_, communicator_.ranks()));
  input_ = in_windows ? exchange_->input() : plain_input_.get();
  output_ = in_windows ? exchange_->output() : plain_output_.get();
  plan_ = operations().at(operation)({.comm = communicator_.get(),
                                      .rank = communicator_.rank(),
                                      .ranks = communicator_.ranks(),
                                      .stream = stream(),
                                      .input = input_,
                                      .output = output_,
                                      .type = type,
                                      .count = (bytes + type.bytes - 1) / type.bytes,
                                      .seed = scramble(iteration_, 1),
                                      .exchange = exchange_.get()});
}

void Workbench::refill() {
  ++iteration_;
  std::byte* input = input_;
  for (const auto run : pattern_->bytes({{communicator_.rank(), 0, plan_.input_count}}, iteration_)) {
    require(cudaMemcpyAsync(input, run.data(), run.size(), cudaMemcpyHostToDevice, stream()), "filling the input");
    input += run.size();
  }
  expected_ = pattern_->bytes(plan_.output, iteration_);
  expected_.emplace_back(kGuard);
  require(cudaMemsetAsync(output_, kPoison, total_bytes(expected_), stream()), "poisoning the output");
}

void Workbench::verify() {
  try {
    communicator_.wait(stream());
    compare_output();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(braid::formatted("{}: {}", description_, error.what()));
  }
}

void Workbench::check(const std::string& operation, const ElementType& type, size_t bytes) {
  select(operation, type, bytes);
  refill();
  enqueue();
  verify();
}

void Workbench::compare_output() {
  const size_t total = total_bytes(expected_);
  size_t offset = 0;
  std::span<const std::byte> unread;
  for (const auto run : expected_) {
    if (unread.size() < run.size()) {
      unread = {window_.get(), std::min(kWindowBytes, total - offset)};
      require(cudaMemcpyAsync(window_.get(), output_ + offset, unread.size(), cudaMemcpyDeviceToHost, stream()),
              "reading the output");
      require(cudaStreamSynchronize(stream()), "reading the output");
    }
    if (std::memcmp(run.data(), unread.data(), run.size()) != 0) {
      const auto [wanted, found] = std::mismatch(run.begin(), run.end(), unread.begin());
      throw std::runtime_error(braid::formatted(
          "byte {} of an output of {} is {:#04x}, not {:#04x} ({:#04x} is poison)", offset + (wanted - run.begin()),
          total - kGuard.size(), std::to_integer<int>(*found), std::to_integer<int>(*wanted), kPoison));
    }
    unread = unread.subspan(run.size());
    offset += run.size();
  }
}

}  // namespace harness
