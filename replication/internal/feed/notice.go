package feed

// MaxUnchangedTicks is the most earlier notices that an update or a notice stands in for. The count fits one byte.
const MaxUnchangedTicks = 127

// Mark is the short name by which a notice refers to the update that it follows.
func Mark(feed, sequence uint64) uint32 { return uint32(feed + sequence) }
