// Conditions, branches, while loops and calls.
#ifndef HCOMM_CCU_CONTROL_HPP
#define HCOMM_CCU_CONTROL_HPP

#include <functional>
#include <hcomm/ccu/resources.hpp>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming, *-explicit-*): a body converts to a Func implicitly.
namespace hcomm::ccu {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20.
inline namespace language {

struct Condition {
  hcommCcuCondition_t noted() const {
    left.where.note();
    return {left.raw, comparison, right.raw};
  }

  Operand left;
  hcommCcuComparison_t comparison;
  Operand right;
};

inline Condition operator==(Operand a, Operand b) { return {a, HCOMM_CCU_EQ, b}; }
inline Condition operator!=(Operand a, Operand b) { return {a, HCOMM_CCU_NE, b}; }
inline Condition operator<(Operand a, Operand b) { return {a, HCOMM_CCU_LT, b}; }
inline Condition operator>=(Operand a, Operand b) { return {a, HCOMM_CCU_GE, b}; }
inline Condition operator>(Operand a, Operand b) { return {a, HCOMM_CCU_GT, b}; }
inline Condition operator<=(Operand a, Operand b) { return {a, HCOMM_CCU_LE, b}; }

namespace detail {

// Ends the block that has just been begun, when it goes out of scope.
class Block {
 public:
  explicit Block(Result /*begun*/, Where where = Where::here()) : where_(where) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    where_.note();
    hcommCcuEnd();
  }

  bool isFirstPass() { return std::exchange(first_, false); }

 private:
  Where where_;
  bool first_ = true;
};

inline Result begin(Result (*opening)(), Where where = Where::here()) {
  where.note();
  return opening();
}

inline bool test(const Condition& condition) {
  hcommCcuTest(condition.noted());
  return true;
}

}  // namespace detail

// A body for CallFunc or a Loop. It belongs to the recording that first calls it.
class Func {
 public:
  template <class Body, class = decltype(std::declval<Body&>()())>
  Func(Body body) : body_(std::move(body)) {}

 private:
  friend class Loop;
  friend Result CallFunc(const Func& func, Where where);

  std::function<void()> body_;
  mutable hcommCcuId_t id_ = 0;
};

// The first call records the body, and every call jumps to it.
inline Result CallFunc(const Func& func, Where where = Where::here());
inline Result CallFunc(const Func& func, Where where) {
  where.note();
  if (func.id_ == 0 && hcommCcuBeginFunc(&func.id_) == HCOMM_CCU_SUCCESS) {
    const detail::Block block(HCOMM_CCU_SUCCESS, where);
    func.body_();
  }
  return hcommCcuCallFunc(func.id_);
}

}  // namespace language
}  // namespace hcomm::ccu

// Each takes a body in braces, which C++ runs once, to record it:
//   CCU_IF(a < b) {...} CCU_ELSE CCU_IF(a == b) {...} CCU_ELSE {...}
//   CCU_WHILE(left != 0) {...}
//   CCU_DO {...} CCU_WHILE(left != 0);
#define CCU_IF(condition) \
  HCOMM_DETAIL_CCU_BLOCK(__COUNTER__, hcommCcuBeginIf((condition).noted()), true)
#define CCU_ELSE \
  HCOMM_DETAIL_CCU_BLOCK(__COUNTER__, ::hcomm::ccu::detail::begin(hcommCcuBeginElse), true)
#define CCU_DO \
  HCOMM_DETAIL_CCU_BLOCK(__COUNTER__, ::hcomm::ccu::detail::begin(hcommCcuBeginDo), true)
#define CCU_WHILE(condition)                                                           \
  HCOMM_DETAIL_CCU_BLOCK(__COUNTER__, ::hcomm::ccu::detail::begin(hcommCcuBeginWhile), \
                         ::hcomm::ccu::detail::test(condition))

// The second step expands the counter, so that nested blocks shadow nothing.
#define HCOMM_DETAIL_CCU_BLOCK(number, begun, entered) \
  HCOMM_DETAIL_CCU_NUMBERED_BLOCK(number, begun, entered)
#define HCOMM_DETAIL_CCU_NUMBERED_BLOCK(number, begun, entered)  \
  for (::hcomm::ccu::detail::Block hcommCcuBlock##number{begun}; \
       hcommCcuBlock##number.isFirstPass() && (entered);)

// NOLINTEND(readability-identifier-naming, *-explicit-*)

#endif
