// Element types, and the ranges of them that calls take as buffers.
#ifndef HCOMM_CPP_BUFFER_HPP
#define HCOMM_CPP_BUFFER_HPP

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <hcomm/cpp/exception.hpp>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>

namespace hcomm {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace v1 {

// The bits of a float type that C++20 lacks.
template <class Bits, hcommDataType_t>
struct Encoded {
  Bits bits;
};

using Float16 = Encoded<uint16_t, hcommFloat16>;
using Bfloat16 = Encoded<uint16_t, hcommBfloat16>;
using Float8e4m3 = Encoded<uint8_t, hcommFloat8e4m3>;
using Float8e5m2 = Encoded<uint8_t, hcommFloat8e5m2>;

namespace detail {

inline constexpr hcommDataType_t kNotAnElement = hcommNumTypes;

template <class T>
consteval hcommDataType_t builtInType() {
  if constexpr (std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(uint64_t)) {
    constexpr hcommDataType_t kSigned[] = {hcommInt8, hcommInt16, hcommInt32, hcommInt64};
    constexpr hcommDataType_t kUnsigned[] = {hcommUint8, hcommUint16, hcommUint32, hcommUint64};
    return (std::is_signed_v<T> ? kSigned : kUnsigned)[std::countr_zero(sizeof(T))];
  }
  if (std::same_as<T, float>) return hcommFloat32;
  if (std::same_as<T, double>) return hcommFloat64;
  return std::same_as<T, std::byte> ? hcommUint8 : kNotAnElement;
}

}  // namespace detail

// Specialise this to use a type of your own, such as a framework's half.
template <class T>
inline constexpr hcommDataType_t kDataTypeOf = detail::builtInType<T>();

template <class Bits, hcommDataType_t type>
inline constexpr hcommDataType_t kDataTypeOf<Encoded<Bits, type>> = type;

template <class T>
concept Element = (kDataTypeOf<T> != detail::kNotAnElement);

// A span, or a named array or vector. A temporary container would be gone before a queued call ran.
template <class R>
concept Buffer = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
    std::ranges::borrowed_range<R> && Element<std::ranges::range_value_t<R>>;

template <class R, class T>
concept BufferOf = Buffer<R> && std::same_as<std::ranges::range_value_t<R>, T>;

template <class R>
concept WritableBuffer = Buffer<R> && std::ranges::output_range<R, std::ranges::range_value_t<R>>;

template <class R, class Input>
concept OutputFor = WritableBuffer<R> && BufferOf<R, std::ranges::range_value_t<Input>>;

// Where each rank's part of a buffer lies, in elements.
struct Blocks {
  std::span<const size_t> counts;
  std::span<const size_t> offsets;
};

namespace detail {

using std::ranges::data;
using std::ranges::size;

template <Buffer R>
inline constexpr hcommDataType_t kTypeIn = kDataTypeOf<std::ranges::range_value_t<R>>;

size_t bytesIn(Buffer auto&& buffer) { return size(buffer) * sizeof(*data(buffer)); }

inline void requireLength(const char* name, size_t length, size_t needed) {
  if (length == needed) [[likely]] {
    return;
  }
  throw Exception(hcommInvalidArgument, name + (" has " + std::to_string(length)) +
                                            " elements, but needs " + std::to_string(needed));
}

inline void requireInside(const char* name, size_t length, size_t offset, size_t count) {
  if (count == 0 || (offset <= length && count <= length - offset)) [[likely]] {
    return;
  }
  throw Exception(hcommInvalidArgument, name + (" has " + std::to_string(length)) +
                                            " elements, too few for " + std::to_string(count) +
                                            " at offset " + std::to_string(offset));
}

}  // namespace detail

}  // namespace v1
}  // namespace hcomm

#endif
