// BatchAlltoAllv.
#include <deque>

#include "support/collective_case.h"

namespace hcomm::test {
namespace {

class Batch : public testing::TestWithParam<const char*> {};

// One exchange of bytes that tell their exchange, sender, receiver and position.
class Exchange {
 public:
  Exchange(const Rank& self, int number, size_t most, bool inPlace)
      : number_(number), most_(most), type_(static_cast<DataType>(number * 3 % 14)) {
    for (int peer = 0; peer < self.ranks; ++peer) {
      sent_.push_back(count(self.rank, peer));
      received_.push_back(count(peer, self.rank));
      offsets_.push_back((self.ranks - 1 - peer) * (most + 1));
    }
    output_.assign(self.ranks * (most + 1) * sizeOf(type_), 0);
    input_ = output_;
    for (int peer = 0; peer < self.ranks; ++peer) {
      fill(inPlace ? output_ : input_, peer, self.rank, peer);
    }
    expected_ = output_;
    for (int peer = 0; peer < self.ranks; ++peer) fill(expected_, peer, peer, self.rank);
    arguments = {sizeof arguments, (inPlace ? output_ : input_).data(),
                 sent_.data(),     offsets_.data(),
                 output_.data(),   received_.data(),
                 offsets_.data(),  publicType(type_)};
  }

  bool isRight() const { return output_ == expected_; }

  hcommExchange_t arguments{};

 private:
  size_t count(int from, int to) const { return most_ * ((from * 5 + to * 3 + number_) % 4) / 3; }

  void fill(std::vector<uint8_t>& buffer, int block, int from, int to) const {
    for (size_t at = 0; at < count(from, to) * sizeOf(type_); ++at) {
      buffer[offsets_[block] * sizeOf(type_) + at] =
          1 + (number_ * 31 + from * 17 + to * 7 + at) % 251;
    }
  }

  int number_;
  size_t most_;
  DataType type_;
  std::vector<size_t> sent_, received_, offsets_;
  std::vector<uint8_t> input_, output_, expected_;
};

TEST_P(Batch, RunsAnyNumberOfExchangesAsOneLaunch) {
  for (const char* algorithm : {"ONE_SHOT", "SINGLE_COPY"}) {
    runRanks({3, GetParam(), algorithm, 32 << 10}, [](Rank& self) {
      for (const int size : {0, 1, 2, 40}) {
        std::deque<Exchange> exchanges;
        std::vector<hcommExchange_t> batch;
        batch.reserve(size);
        for (int number = 0; number < size; ++number) {
          batch.push_back(
              exchanges
                  .emplace_back(self, number, number * 997 % 5000 + 3, size == 2 && number == 1)
                  .arguments);
        }
        const uint64_t doorbells = self.counter("doorbells");
        ASSERT_OK(hcommBatchAlltoAllv(batch.data(), batch.size(), self.comm, nullptr));
        for (const Exchange& exchange : exchanges) EXPECT_TRUE(exchange.isRight());
        if (self.lastEngine() != "HOST") EXPECT_EQ(self.counter("doorbells") - doorbells, 1);
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Quick, Batch, testing::ValuesIn(kEngines), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
