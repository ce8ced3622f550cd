using System.Collections.Generic;

namespace Throng
{
    /// <summary>Something that happened in the world.</summary>
    public readonly struct WorldEvent
    {
        internal WorldEvent(string name, ulong tick, ulong entity, Vec3? position, Value payload) =>
            (Name, Tick, Entity, Position, Payload) = (name, tick, entity, position, payload);

        /// <summary>Its name in the schema.</summary>
        public string Name { get; }

        /// <summary>When it happened.</summary>
        public ulong Tick { get; }

        /// <summary>The ID of the entity that it is about, or 0.</summary>
        public ulong Entity { get; }

        /// <summary>Where it happened, or null.</summary>
        public Vec3? Position { get; }

        /// <summary>Its value, good until the next frame.</summary>
        public Value Payload { get; }

        /// <summary>Reports whether this is the event that a struct stands for, and reads it if so.</summary>
        public bool TryGet<T>(out T payload)
            where T : struct, IReadable
        {
            payload = default;
            return payload.Name == Name && Payload.ReadInto(ref payload);
        }
    }

    /// <summary>What one frame changed. A mirror fills the same object for each frame.</summary>
    public sealed class Frame
    {
        internal readonly List<Entity> LeftList = new List<Entity>(), EnteredList = new List<Entity>(), UpdatedList = new List<Entity>();
        internal readonly List<WorldEvent> EventList = new List<WorldEvent>();
        internal readonly List<string> GlobalList = new List<string>();

        internal Frame()
        {
        }

        /// <summary>The tick that it shows.</summary>
        public ulong Tick { get; internal set; }

        /// <summary>The world's history number.</summary>
        public ulong History { get; internal set; }

        /// <summary>Whether the node sent the whole view. The lists still hold only what differs from the frame before.</summary>
        public bool Full { get; internal set; }

        /// <summary>The entities that are out of view. After a new history or schema, an ID may be here and in Entered.</summary>
        public ReadOnlyList<Entity> Left => new ReadOnlyList<Entity>(LeftList);

        /// <summary>The entities that have come into view.</summary>
        public ReadOnlyList<Entity> Entered => new ReadOnlyList<Entity>(EnteredList);

        /// <summary>The entities that have changed.</summary>
        public ReadOnlyList<Entity> Updated => new ReadOnlyList<Entity>(UpdatedList);

        /// <summary>The events, in the order of their ticks.</summary>
        public ReadOnlyList<WorldEvent> Events => new ReadOnlyList<WorldEvent>(EventList);

        /// <summary>The names of the globals that it set.</summary>
        public ReadOnlyList<string> Globals => new ReadOnlyList<string>(GlobalList);

        /// <summary>Whether events before this frame may have been lost.</summary>
        public bool EventsMissed { get; internal set; }

        /// <summary>Whether the selection's MaxEntities has kept some entity out.</summary>
        public bool Truncated { get; internal set; }

        /// <summary>Which selection it shows, counting from 0 on each connection.</summary>
        public uint Revision { get; internal set; }

        /// <summary>Whether it shows the selection that a client was last given, unless that was refused.</summary>
        public bool Current { get; internal set; }

        /// <summary>The sequence of the player's last input whose effect is in this state.</summary>
        public ulong Applied { get; internal set; }

        /// <summary>Its bytes on the wire.</summary>
        public int Size { get; internal set; }

        internal void Clear()
        {
            Tick = History = Applied = Revision = 0;
            Full = EventsMissed = Truncated = Current = false;
            LeftList.Clear();
            EnteredList.Clear();
            UpdatedList.Clear();
            EventList.Clear();
            GlobalList.Clear();
        }
    }
}
