// The backends that run the mixture-of-experts exchanges through hcomm, each on one engine.
#include <hcomm/moe.h>

#include "moe/layer.h"

namespace hcomm::bench {
namespace {

class HcommMoeBackend : public Backend {
 public:
  HcommMoeBackend(MoeLayer& layer, const Engine& engine)
      : layer_(layer), shape_(layer.shape), engine_(engine.name), comm_(initFromEnv(engine_)) {}

  BackendId id() const override { return {engine_}; }
  Selection lastSelection() const override { return lastSelectionOf(comm_, id()); }

 protected:
  MoeLayer& layer_;
  const MoeShape shape_;
  const std::string engine_;
  const Communicator comm_;
};

class HcommA2eE2a final : public HcommMoeBackend {
 public:
  HcommA2eE2a(MoeLayer& layer, const Engine& engine) : HcommMoeBackend(layer, engine) {
    hcommAfdConfig_t config = HCOMM_AFD_CONFIG_INITIALIZER;
    config.expertRanks = layer.expertRanks();
    config.maxTokens = shape_.tokens;
    config.hidden = shape_.hidden;
    config.topk = shape_.topk;
    config.computeGate = 1;
    check(hcommAfdCreate(&afd_, comm_, &config), comm_);
  }
  ~HcommA2eE2a() override { hcommAfdDestroy(afd_); }

  void run() override {
    if (layer_.isExpertRank()) {
      check(hcommA2e(afd_, nullptr, nullptr, nullptr, 0, layer_.rows.data(), ids_.data(),
                     scales_.data(), sizes_.data(), mask_.data(), nullptr),
            comm_);
      check(hcommE2a(afd_, layer_.rows.data(), nullptr, nullptr), comm_);
    } else {
      check(hcommA2e(afd_, layer_.x.data(), layer_.ids.data(), layer_.weights.data(), shape_.tokens,
                     nullptr, nullptr, nullptr, nullptr, nullptr, nullptr),
            comm_);
      check(hcommE2a(afd_, nullptr, layer_.y.data(), nullptr), comm_);
    }
  }

 private:
  hcommAfd_t afd_ = nullptr;
  std::vector<int32_t> ids_ = std::vector<int32_t>(layer_.capacity() * shape_.topk);
  std::vector<float> scales_ = std::vector<float>(ids_.size());
  std::vector<int32_t> sizes_ = std::vector<int32_t>(layer_.self.nranks);
  std::vector<uint8_t> mask_ = std::vector<uint8_t>(layer_.capacity());
};

class HcommDispatchCombine final : public HcommMoeBackend {
 public:
  HcommDispatchCombine(MoeLayer& layer, const Engine& engine) : HcommMoeBackend(layer, engine) {
    config_.experts = MoeLayer::kLocalExperts * layer.self.nranks;
    config_.hidden = shape_.hidden;
    config_.topk = shape_.topk;
  }

  void run() override {
    hcommRouting_t routing = nullptr;
    check(hcommDispatch(&config_, layer_.x.data(), layer_.ids.data(), shape_.tokens,
                        layer_.rows.data(), nullptr, layer_.capacity(), counts_.data(), &routing,
                        comm_, nullptr),
          comm_);
    check(hcommCombine(routing, layer_.rows.data(), layer_.capacity(), layer_.weights.data(),
                       layer_.y.data(), config_.hidden, config_.type, nullptr),
          comm_);
    check(hcommRoutingDestroy(routing), comm_);
  }

 private:
  hcommDispatchConfig_t config_ = HCOMM_DISPATCH_CONFIG_INITIALIZER;
  std::array<size_t, MoeLayer::kLocalExperts> counts_{};
};

}  // namespace

std::unique_ptr<Backend> makeHcommBackend(MoeLayer& layer, const Engine& engine) {
  if (layer.shape.operation == MoeOperation::kDispatchCombine)
    return std::make_unique<HcommDispatchCombine>(layer, engine);
  return std::make_unique<HcommA2eE2a>(layer, engine);
}

}  // namespace hcomm::bench
