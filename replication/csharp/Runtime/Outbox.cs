using System;
using System.Collections.Generic;
using System.Linq;

namespace Throng
{
    /// <summary>The place of a record in the outbox. The default is before all records.</summary>
    public readonly struct OutboxCursor : IEquatable<OutboxCursor>
    {
        /// <summary>Makes a cursor from what a database has stored. Records are ordered by these numbers, in this order.</summary>
        public OutboxCursor(ulong history, ulong tick, uint shard, uint sequence) => (History, Tick, Shard, Sequence) = (history, tick, shard, sequence);

        /// <summary>The world's history number.</summary>
        public ulong History { get; }

        /// <summary>The tick in which the record was put.</summary>
        public ulong Tick { get; }

        /// <summary>The shard that put it.</summary>
        public uint Shard { get; }

        /// <summary>Its place among those of that shard and tick.</summary>
        public uint Sequence { get; }

        /// <summary>Reports whether two are the same.</summary>
        public static bool operator ==(OutboxCursor a, OutboxCursor b) => a.Equals(b);

        /// <summary>Reports whether two differ.</summary>
        public static bool operator !=(OutboxCursor a, OutboxCursor b) => !a.Equals(b);

        /// <inheritdoc/>
        public bool Equals(OutboxCursor other) => (History, Tick, Shard, Sequence) == (other.History, other.Tick, other.Shard, other.Sequence);

        /// <inheritdoc/>
        public override bool Equals(object obj) => obj is OutboxCursor other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => (History, Tick, Shard, Sequence).GetHashCode();

        internal JsonTree ToJson() => new JsonTree { ["history"] = History, ["tick"] = Tick, ["shard"] = Shard, ["sequence"] = Sequence };
    }

    /// <summary>One record of the outbox.</summary>
    public sealed class OutboxRecord
    {
        internal OutboxRecord(JsonTree json)
        {
            JsonTree cursor = json["cursor"];
            Cursor = new OutboxCursor(cursor["history"].AsUInt64(), cursor["tick"].AsUInt64(), (uint)cursor["shard"].AsUInt64(), (uint)cursor["sequence"].AsUInt64());
            Name = json["name"].AsString();
            Payload = json["payload"];
        }

        /// <summary>Its place.</summary>
        public OutboxCursor Cursor { get; }

        /// <summary>The name of its type.</summary>
        public string Name { get; }

        /// <summary>Its value.</summary>
        public JsonTree Payload { get; }
    }

    /// <summary>What one read of the outbox returns.</summary>
    public sealed class OutboxPage
    {
        internal OutboxPage(JsonTree json)
        {
            Records = json["records"].Items.Select(record => new OutboxRecord(record)).ToArray();
            Dropped = json["dropped"].AsUInt64();
        }

        /// <summary>The records, oldest first.</summary>
        public IReadOnlyList<OutboxRecord> Records { get; }

        /// <summary>How many records full outboxes have dropped in the world's life. If it has risen, the reader may lack some.</summary>
        public ulong Dropped { get; }
    }
}
