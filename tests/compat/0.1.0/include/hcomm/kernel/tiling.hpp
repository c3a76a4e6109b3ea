// Cuts a length into tiles, and shares them among the blocks.
#ifndef HCOMM_KERNEL_TILING_HPP
#define HCOMM_KERNEL_TILING_HPP

#include <hcomm/kernel/launch.hpp>

// NOLINTBEGIN(readability-identifier-naming): the language keeps Ascend C's names.
namespace hcomm::kernel {

struct Tile {
  size_t offset, count;
};

// A range of Tiles that covers every element once. Only the last can be short, and none is empty.
class Tiling {
 public:
  class Iterator {
   public:
    constexpr Iterator(const Tiling& tiling, size_t offset)
        : offset_(offset), end_(tiling.end_), tileLength_(tiling.tileLength_) {}

    constexpr Tile operator*() const { return {offset_, std::min(tileLength_, end_ - offset_)}; }
    constexpr Iterator& operator++() {
      offset_ += (**this).count;
      return *this;
    }
    constexpr bool operator==(const Iterator& other) const { return offset_ == other.offset_; }

   private:
    size_t offset_, end_, tileLength_;
  };

  constexpr Tiling(size_t length, size_t tileLength) : end_(length), tileLength_(tileLength) {
    if (tileLength == 0) throw Exception(hcommInvalidArgument, "a tile's length is 0");
  }

  constexpr size_t TileLength() const { return tileLength_; }
  constexpr size_t TileNum() const {
    return (end_ - begin_) / tileLength_ + ((end_ - begin_) % tileLength_ != 0 ? 1 : 0);
  }

  // A run of consecutive tiles. Two blocks' shares differ by at most one tile, and may be empty.
  constexpr Tiling OfBlock(int block, int blocks) const {
    if (block < 0 || block >= blocks) throw Exception(hcommInvalidArgument, "no such block");
    Tiling share = *this;
    share.begin_ = ShareStart(block, blocks);
    share.end_ = ShareStart(block + 1, blocks);
    return share;
  }
  Tiling OfThisBlock() const { return OfBlock(GetBlockIdx(), GetBlockNum()); }

  constexpr Iterator begin() const { return {*this, begin_}; }
  constexpr Iterator end() const { return {*this, end_}; }

 private:
  constexpr size_t ShareStart(size_t block, size_t blocks) const {
    const size_t tiles = TileNum();
    const size_t before = tiles / blocks * block + std::min(tiles % blocks, block);
    return before == tiles ? end_ : begin_ + before * tileLength_;
  }

  size_t begin_ = 0, end_, tileLength_;
};

}  // namespace hcomm::kernel
// NOLINTEND(readability-identifier-naming)

#endif
