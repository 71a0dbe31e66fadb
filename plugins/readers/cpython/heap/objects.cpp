#include "plugins/readers/cpython/heap/objects.h"

#include <algorithm>
#include <utility>

#include "plugins/readers/cpython/heap/containers.h"

namespace coppice::readers::cpython {

Bytes Objects::read(Address object, const Type& type) {
  if (!heap_.spend(1)) return 0;
  const std::uint64_t size = body_size(object, type);
  Bytes bytes = heap_.size_in_ram(object, type.header_size + size);
  // Such a size is of a block that has been used again.
  if (bytes == 0) return 0;
  if (type.kind == Kind::type && (heap_.word(object + offset::type_flags) & flag::heap_type) == 0) {
    // A static type is in no heap, and ends sooner than a class.
    return read_namespace(heap_.word(object + offset::type_dict));
  }
  bytes += read_attributes(object, type, size);
  bytes += read_contents(object, type, size);
  return bytes;
}

std::uint64_t Objects::body_size(Address object, const Type& type) const {
  constexpr std::uint64_t longest = std::uint64_t{1} << 40;
  std::uint64_t length = 0;
  if (type.kind == Kind::str) {
    const unsigned state = heap_.memory().at<std::uint8_t>(object + offset::str_state);
    const bool is_ascii = (state & 0x40) != 0;
    length = std::min(heap_.word(object + offset::length), longest);
    return (is_ascii ? layout_.ascii_size : layout_.compact_size) + (length + 1) * (state >> 2 & 7);
  }
  // A frame is sized by its code.
  const bool has_frame =
      type.kind == Kind::generator || (type.kind == Kind::frame && layout_.minor >= 11);
  if (type.item_size != 0 && !has_frame) {
    length = heap_.word(object + offset::length);
    if (type.kind == Kind::integer && layout_.minor >= 12) {
      length >>= 3;
    } else if (length >> 63 != 0) {
      length = -length;
    }
  }
  return type.basic_size + std::min(length, longest) * type.item_size;
}

Bytes Objects::read_contents(Address object, const Type& type, std::uint64_t size) {
  const auto item = [this](Address each) { sink_.refer(each, Name::item, Certainty::certain); };
  std::uint64_t from = type.first_field;
  std::uint64_t end = type.basic_size;
  Bytes bytes = 0;
  switch (type.kind) {
    case Kind::integer: return 0;
    case Kind::plain:
    case Kind::str:
      if (type.item_size != 0) return 0;
      break;
    case Kind::tuple:
      heap_.read_array(object + layout_.tuple_items, heap_.word(object + offset::length), 1,
                       [&](Heap::Words words) { std::ranges::for_each(words, item); });
      return 0;
    case Kind::list: bytes = read_list(heap_, object, item); break;
    case Kind::set: bytes = read_set(heap_, object, item); break;
    case Kind::deque: bytes = read_deque(heap_, object, item); break;
    case Kind::dict:
      bytes = read_dict(heap_, object, [this](Address key, Address value) {
        sink_.refer(value, Name::item, Certainty::certain);
        sink_.refer(key, Name::key, Certainty::certain);
      });
      break;
    case Kind::weak_reference:
      // Only its callback is its own.
      sink_.refer(heap_.word(object + 24), Name::field, Certainty::certain);
      break;
    case Kind::code:
      // It cannot grow, so its parts need no paths.
      for (Address field = object + 24; field < object + layout_.code_size; field += 8) {
        sink_.refer(heap_.word(field), Name::deeper, Certainty::likely);
      }
      return 0;
    case Kind::frame:
      if (layout_.frame_object_frame == Layout::absent) {
        read_frame(object);
        return 0;
      }
      sink_.refer(heap_.word(object + 16), Name::field, Certainty::doubtful);  // f_back
      return read_frame(heap_.word(object + layout_.frame_object_frame));
    case Kind::generator:
      from = 16;
      if (layout_.minor >= 11) {
        bytes = read_frame(object + layout_.generator_frame);
        end = layout_.generator_frame;
      }
      break;
    case Kind::function:
      bytes = read_function(object);
      from = 16;
      break;
    case Kind::thread_local_data:
      bytes = read_thread_local(object, type);
      from = 16;
      break;
    case Kind::type:
    case Kind::cell: from = 16; break;
    case Kind::other:
      if (type.item_size == 8) end = size;
      break;
  }
  read_fields(object, type, from, end);
  return bytes;
}

void Objects::read_fields(Address object, const Type& type, std::uint64_t from, std::uint64_t end) {
  if (from >= end || !heap_.spend((end - from) / 8 + type.members.size())) return;
  // A class's buffers hold text and tables, and their slack may hold an earlier owner's pointers.
  const Certainty of_unknown = type.kind == Kind::type ? Certainty::doubtful : Certainty::likely;
  auto member = type.members.begin();
  for (std::uint64_t field = from; field + 8 <= end; field += 8) {
    const Address target = heap_.word(object + field);
    if (!is_pointer(target) || static_cast<std::int64_t>(field) == type.weak_list_offset) continue;
    while (member != type.members.end() && member->offset < field) ++member;
    if (member != type.members.end() && member->offset == field) {
      sink_.refer(target, member->name, Certainty::certain);
    } else {
      sink_.refer(target, field < type.basic_size ? Name::field : Name::item, of_unknown);
    }
  }
}

Bytes Objects::read_attributes(Address object, const Type& type, std::uint64_t size) {
  if (!type.has(flag::managed_dict)) {
    if (type.dict_offset == 0) return 0;
    // A negative offset counts from the end.
    const Address base = type.dict_offset > 0 ? object : object + (size + 7) / 8 * 8;
    return read_namespace(heap_.word(base + static_cast<std::uint64_t>(type.dict_offset)));
  }
  Address dict = heap_.word(object - 24);
  Address values = 0;
  std::uint64_t count = type.shared_keys.size();
  if (layout_.minor == 11) {
    values = heap_.word(object - 32);
  } else if (layout_.minor == 12) {
    if (dict % 2 == 1) values = std::exchange(dict, 0) + 1;
  } else if (type.has(flag::inline_values)) {
    const auto [capacity, used, is_embedded, is_valid] =
        heap_.memory().at<std::array<std::uint8_t, 4>>(object + type.basic_size);
    if (is_valid != 0) values = object + type.basic_size + 8;
    count = std::min<std::uint64_t>(count, capacity);
  }
  if (dict != 0) return read_namespace(dict);
  if (!is_pointer(values) || !heap_.spend(count)) return 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    sink_.refer(heap_.word(values + 8 * index), type.shared_keys[index], Certainty::certain);
  }
  return heap_.size_in_ram(values, 8 * count + 16);
}

Bytes Objects::read_namespace(Address dict) {
  constexpr Bytes dict_size = 64;
  if (!is(dict, Kind::dict) || !sink_.claim(dict)) return 0;
  return dict_size + read_dict(heap_, dict, [this](Address key, Address value) {
           sink_.refer(value, names_.find(key), Certainty::certain);
           sink_.refer(key, Name::key, Certainty::certain);
         });
}

Bytes Objects::read_function(Address function) {
  constexpr std::size_t most_cells = 256;
  const Address closure_field = function + layout_.function_closure;
  sink_.refer(heap_.word(closure_field - 16), defaults_, Certainty::certain);
  sink_.refer(heap_.word(closure_field - 8), keyword_defaults_, Certainty::certain);

  const Address closure = heap_.word(closure_field);
  const Address code = heap_.word(function + layout_.function_code);
  if (!is(closure, Kind::tuple) || !is(code, Kind::code) || !sink_.claim(closure)) return 0;
  const std::vector<Address> cells = heap_.python().items(closure, most_cells);
  if (!heap_.spend(cells.size())) return 0;
  const std::vector<Name>& names = names_.closure_of(code, cells.size());
  Bytes bytes = heap_.size_in_ram(closure, 16 + layout_.tuple_items + 8 * cells.size());
  for (std::size_t index = 0; index < cells.size(); ++index) {
    bytes += read_variable(cells[index], index < names.size() ? names[index] : Name::unnamed);
  }
  return bytes;
}

// A cell is no step of a path, since the program never sees it.
Bytes Objects::read_variable(Address value, Name name) {
  constexpr Bytes cell_size = 48;
  const bool is_cell = is(value, Kind::cell);
  if (is_cell && !sink_.claim(value)) return 0;
  sink_.refer(is_cell ? heap_.word(value + 16) : value, name, Certainty::certain);
  return is_cell ? cell_size : 0;
}

// One of its fields is a dict, with each thread's attributes for values.
Bytes Objects::read_thread_local(Address local, const Type& type) {
  constexpr std::uint64_t after_arguments = 40;
  constexpr std::uint64_t largest = 128;
  std::vector<Address> namespaces;
  for (auto field = after_arguments; field < std::min(type.first_field, largest); field += 8) {
    if (const Address dict = heap_.word(local + field); is(dict, Kind::dict)) {
      read_dict(heap_, dict, [&](Address, Address value) { namespaces.push_back(value); });
    }
  }
  Bytes bytes = 0;
  for (const Address dict : namespaces) bytes += read_namespace(dict);
  return bytes;
}

Bytes Objects::read_frame(Address frame) {
  constexpr std::uint64_t most_stack = 256;
  const Address code = is_pointer(frame) ? heap_.python().code_of(frame) : 0;
  if (!is(code, Kind::code)) return 0;
  const std::vector<Name>& locals = names_.locals_of(code);
  const std::uint64_t stack_size = std::min<std::uint64_t>(
      heap_.memory().at<std::uint32_t>(code + layout_.code_stack_size), most_stack);
  if (!heap_.spend(locals.size() + stack_size + 8)) return 0;

  Bytes bytes = 0;
  Address slot = frame + layout_.frame_locals;
  for (const Name name : locals) {
    bytes += read_variable(untagged(heap_.word(slot)), name);
    slot += 8;
  }
  // Where the stack ends is not always recorded.
  for (std::uint64_t index = 0; index < stack_size; ++index, slot += 8) {
    sink_.refer(untagged(heap_.word(slot)), Name::unnamed, Certainty::doubtful);
  }
  // Its caller, function and globals.
  for (Address field = frame + (layout_.minor >= 11 ? 0 : 24); field < frame + 64; field += 8) {
    sink_.refer(untagged(heap_.word(field)), Name::unnamed, Certainty::doubtful);
  }
  return bytes + static_cast<Bytes>(8 * (locals.size() + stack_size));
}

bool Objects::is(Address object, Kind kind) {
  const Type* type = is_pointer(object) ? types_.of(object) : nullptr;
  return type != nullptr && type->kind == kind;
}

}  // namespace coppice::readers::cpython
