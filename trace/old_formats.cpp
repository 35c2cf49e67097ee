#include "trace/old_formats.hpp"

namespace twinrail::trace {

std::span<const Field> stored_fields(Kind kind, std::uint32_t version) {
  const auto fields = layout_of(kind).fields();
  const std::size_t added_since = kind == Kind::connect                                                 ? 2
                                  : kind == Kind::send || kind == Kind::receive || kind == Kind::arrive ? 1
                                                                                                        : 0;
  return version == 1 ? fields.first(fields.size() - added_since) : fields;
}

// A data frame's header keeps its layout, though it has the total of released bytes where the position is
// now. In an ack frame, the masks followed the ring's key directly.
void upgrade_from_format_1(Event& event) {
  for (const Field added : layout_of(event.kind).fields().subspan(stored_fields(event.kind, 1).size()))
    event[added] = 0;

  constexpr std::size_t old_masks = sizeof(core::Prefix) + sizeof(core::Key);
  constexpr std::size_t new_masks = sizeof(core::Prefix) + offsetof(core::AckBody, masks);
  const core::Bytes old = event.header.bytes();
  if (!layout_of(event.kind).has_header || old.size <= old_masks) return;
  const auto type = static_cast<core::FrameType>(old.data[offsetof(core::Prefix, type)]);
  const std::size_t masks = old.size - old_masks;
  if (type != core::FrameType::ack || new_masks + masks > core::max_header) return;

  std::array<std::byte, core::max_header> header{};
  copy_bytes(old.slice(0, old_masks), header.data());
  copy_bytes(old.slice(old_masks, masks), &header[new_masks]);
  event.header.assign({header.data(), new_masks + masks});
}

} // namespace twinrail::trace
