// A GPU for the simulator. Its memory is the host's, but each copy happens at some later step.
#pragma once

#include <array>
#include <cstring>
#include <tuple>
#include <vector>

#include "gin/copier.h"
#include "standin/fabric/dice.h"
#include "standin/fabric/violation.h"

namespace braid::sim {

class LateGpu final : public gin::Copiers {
 public:
  explicit LateGpu(Dice& dice) : dice_(dice) {}

  int gpu_of(const void* /*address*/) const override { return 0; }
  std::unique_ptr<gin::Copier> open(int /*gpu*/) const override { return std::make_unique<Copier>(*this); }

  void step() {
    for (Copier* copier : copiers_)
      for (size_t queue = 0; queue < gin::Copier::kQueues; ++queue)
        while (dice_.chance(pace[queue]) && copier->run_one(queue)) continue;
  }

  std::array<size_t, gin::Copier::kQueues> pace{100, 100, 100};  ///< The chance that each queue's next copy runs.
  mutable size_t waits = 0;
  mutable size_t copies = 0;

 private:
  class Copier final : public gin::Copier {
   public:
    explicit Copier(const LateGpu& gpu) : gpu_(gpu) { gpu_.copiers_.push_back(this); }
    ~Copier() override { std::erase(gpu_.copiers_, this); }

    std::span<std::byte> pin(size_t bytes) override {
      return {pinned_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get(), bytes};
    }
    std::unique_ptr<Mark> make_mark() override { return std::make_unique<Place>(*this); }
    void copy(Queue queue, void* to, const void* from, size_t bytes) override {
      Line& line = lines_[static_cast<size_t>(queue)];
      require(line.started - line.done < line.copies.size(), "too many copies are open");
      ++gpu_.copies;
      line.copies[line.started++ % line.copies.size()] = {to, from, bytes};
    }
    void settle() noexcept override {
      ++gpu_.waits;
      for (size_t queue = 0; queue < kQueues; ++queue)
        while (run_one(queue)) continue;
    }
    std::atomic_flag& turn() override { return gpu_.turn_; }

    bool run_one(size_t queue) {
      Line& line = lines_[queue];
      if (line.done == line.started) return false;
      const auto [to, from, bytes] = line.copies[line.done++ % line.copies.size()];
      std::memcpy(to, from, bytes);
      return true;
    }

   private:
    struct Line {
      std::array<std::tuple<void*, const void*, size_t>, 64> copies{};
      size_t started = 0;
      size_t done = 0;
    };
    class Place final : public Mark {
     public:
      explicit Place(const Copier& copier) : copier_(copier), line_(copier.lines_.data()) {}
      void set(Queue queue) override { after_ = (line_ = &copier_.lines_[static_cast<size_t>(queue)])->started; }
      bool reached() override { return line_->done >= after_; }

     private:
      const Copier& copier_;
      const Line* line_;
      size_t after_ = 0;
    };

    const LateGpu& gpu_;
    std::array<Line, kQueues> lines_;
    std::vector<std::unique_ptr<std::byte[]>> pinned_;
  };

  Dice& dice_;
  mutable std::vector<Copier*> copiers_;
  mutable std::atomic_flag turn_;
};

}  // namespace braid::sim
