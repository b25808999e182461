// A selector's tests. What could not be read passes none of them, whichever way round it is asked.
#pragma once
#include "task.h"

#define ANCESTORS 256

enum answer { NO, YES, UNKNOWN };

INLINE bool has_member(struct work *work, u32 bytes) {
  work->member.bits = 8 * (sizeof work->member.set + bytes);
  work = as_map_value(work);
  return work && map_lookup(&members, &work->member) != 0;
}

INLINE bool has_number(struct work *work, u64 number) {
  __builtin_memcpy(work->member.bytes, &number, sizeof number);
  return has_member(work, sizeof number);
}

static long reverse_byte(u32 turn, struct turn *in) {
  struct value *value = value_at(in->work, in->work->match.subject);
  u64 at = turn;
  PIN(at);
  if (at >= MEMBER) return STOP;
  in->work->member.bytes[at] = value->data[(value->length - 1 - at) & (TEXT - 1)];
  return GO_ON;
}

// An id inside a namespace means nothing to an ancestor outside it.
static long try_ancestor(u32 turn, struct turn *in) {
  struct work *work = in->work;
  struct task_struct *task = (void *)work->lineage.task;
  struct upid *id = innermost_id(task);
  bool is_inner = work->match.subject == NAMESPACE_PID;
  if (!READ(task->tgid) || (is_inner && (u64)READ(id->ns) != work->lineage.namespace)) return STOP;
  work->lineage.is_found = has_number(work, is_inner ? namespace_pid(task) : READ(task->tgid));
  work->lineage.task = (u64)parent_of(task);
  return work->lineage.is_found ? STOP : GO_ON;
}

// Leaves the subject's number in `match.number`. Returns whether it has one.
GLOBAL find_number(struct work *work, u32 subject) {
  if (!work) return 0;
  struct task_struct *task = current_task();
  struct cred *cred = READ(task->cred);
  u64 *number = &work->match.number;
  switch (subject) {
  case RESULT: *number = work->result; return 1;
  case PROCESS_ID: *number = READ(task->tgid); return 1;
  case NAMESPACE_PID: *number = namespace_pid(task); return 1;
  case EFFECTIVE: *number = capabilities_at(&cred->cap_effective); return 1;
  case INHERITABLE: *number = capabilities_at(&cred->cap_inheritable); return 1;
  case PERMITTED: *number = capabilities_at(&cred->cap_permitted); return 1;
  default: return (*number = (u32)namespace_of((u64)task, subject - FIRST_NAMESPACE)) != 0;
  }
}

INLINE enum answer test_data(struct work *work, struct step *step, struct value *value) {
  u64 length = value->length < MEMBER ? value->length : MEMBER;
  struct endpoint *endpoint = (void *)value->data;
  switch (step->test) {
  case STARTS_WITH:
    read_kernel(work->member.bytes, MEMBER, value->data);
    return has_member(work, length < MEMBER ? length + 1 : MEMBER);
  case ENDS_WITH:
    if (value->state == CUT) return UNKNOWN;
    REPEAT(length, reverse_byte, work);
    return has_member(work, length);
  default:
    if (step->operand < __builtin_offsetof(struct endpoint, family) && endpoint->family != AF_INET && endpoint->family != AF_INET6)
      return UNKNOWN;
    read_kernel(work->member.bytes, 16, value->data + (step->operand & 63));
    return has_member(work, 16);
  }
}

INLINE enum answer test_number(struct work *work, struct step *step, u64 number) {
  bool is_signed = step->flags & IS_SIGNED;
  switch (step->test) {
  case IS_IN: return has_number(work, number);
  case HAS_BITS: return (number & step->operand) != 0;
  case IS_ABOVE: return is_signed ? (s64)number > (s64)step->operand : number > step->operand;
  case IS_BELOW: return is_signed ? (s64)number < (s64)step->operand : number < step->operand;
  default:
    work->lineage.task = (u64)READ(current_task()->group_leader);
    work->lineage.namespace = (u64)READ(innermost_id(current_task())->ns);
    work->lineage.is_found = 0;
    return REPEAT(ANCESTORS, try_ancestor, work) == ANCESTORS ? UNKNOWN : work->lineage.is_found;
  }
}

GLOBAL passes(struct work *work, struct step *step, u32 result_width) {
  if (!work || !step) return 0;
  struct value *value = value_at(work, step->subject);
  work->match.subject = step->subject;
  work->member.set = step->set;
  if (step->subject == BINARY && value->source.reader == NO_READER) {
    value->source.reader = FILE;
    read_binary(work, BINARY, current_task());
  }
  if (step->subject <= BINARY) work->match.number = value->number;
  if (step->subject <= BINARY ? value->state == UNREAD : !find_number(work, step->subject)) return 0;
  if (step->subject == RESULT) work->match.number = narrowed(work->match.number, result_width, step->flags & IS_SIGNED);

  bool is_of_data = step->test >= STARTS_WITH && step->test <= FIELD_IS_IN;
  enum answer answer = is_of_data ? test_data(work, step, value) : test_number(work, step, work->match.number);
  return answer == (step->flags & NEGATED ? NO : YES);
}
