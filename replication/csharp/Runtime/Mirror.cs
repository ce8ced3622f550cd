using System;

namespace Throng
{
    /// <summary>A copy of a subscriber's view at one tick.</summary>
    public sealed class Mirror
    {
        private readonly EntityDecoder entities = new EntityDecoder();
        private readonly FrameParts parts = new FrameParts();
        private readonly Frame frame = new Frame();
        private byte[][] globals;
        // The schema of the next frame. What the mirror holds keeps the old one until then.
        private Schema next;
        private ThrongException failure;
        private ulong hold;

        /// <summary>Makes a mirror for frames that the program gets by itself. A <see cref="Client"/> has its own.</summary>
        public Mirror(Schema schema)
        {
            Schema = next = schema ?? throw new ArgumentNullException(nameof(schema));
            globals = new byte[schema.Globals.Count][];
        }

        internal Mirror()
        {
        }

        /// <summary>The schema of what it holds. In a client's mirror it is null until the first frame.</summary>
        public Schema Schema { get; private set; }

        /// <summary>The tick of the last frame.</summary>
        public ulong Tick { get; private set; }

        /// <summary>The world's history number.</summary>
        public ulong History { get; private set; }

        /// <summary>The entities in view, in the order in which they entered.</summary>
        public ReadOnlyList<Entity> Entities => new ReadOnlyList<Entity>(entities.List);

        /// <summary>Returns the entity with an ID, or null if it is not in view.</summary>
        public Entity Find(ulong id) => entities.ById.TryGetValue(id, out Entity entity) ? entity : null;

        /// <summary>Returns a replicated global. It does not exist until a frame has set it.</summary>
        public Value Global(string name) =>
            Schema != null && Schema.Find(Schema.Globals, name) is Declaration global && globals[global.Index] is byte[] packed
                ? new Value(global.Layout, packed, 0, packed.Length)
                : default;

        /// <summary>Reads a global as a struct, and reports whether a frame has set it.</summary>
        public bool TryGetGlobal<T>(out T global)
            where T : struct, IReadable
        {
            global = default;
            return Global(global.Name).ReadInto(ref global);
        }

        /// <summary>
        /// Says which selection the next frames show. Bands and a budget hold updates back, which
        /// <see cref="Entity.PositionAt"/> must not take for a rest. A client does this for its own mirror.
        /// </summary>
        public void SetSelection(Selection selection) => hold = selection.Hold((next ?? Schema)?.TickRate ?? 0);

        /// <summary>Decodes a CompactFrame. It returns null for a part of a frame that another follows.</summary>
        /// <exception cref="ThrongException">The frame is malformed. The mirror then takes no more.</exception>
        public Frame Apply(byte[] message, int offset, int count)
        {
            _ = new ArraySegment<byte>(message, offset, count); // It checks the range.
            return Receive(message, offset, count) == null ? null : Decode();
        }

        /// <summary>Prepares for a new connection. With a schema, all entities so far leave in the next frame.</summary>
        internal void Resume(Schema schema)
        {
            parts.Drop();
            next = schema ?? next;
        }

        /// <summary>Takes a part. If the frame is then whole, it returns it with only its numbers and flags read.</summary>
        internal Frame Receive(byte[] message, int offset, int count)
        {
            try
            {
                return failure != null ? throw failure : parts.Add(message, offset, count) ? ReadHeader() : null;
            }
            catch (ThrongException e)
            {
                failure = e;
                throw;
            }
        }

        /// <summary>Applies the frame that Receive has returned.</summary>
        internal Frame Decode()
        {
            try
            {
                ReadEntities();
                ReadEventsAndGlobals();
                return frame;
            }
            catch (ThrongException e)
            {
                failure = e;
                throw;
            }
        }

        private static Declaration Declared(ReadOnlyList<Declaration> declarations, ulong index, int size, string what) =>
            index < (ulong)declarations.Count && size <= declarations[(int)index].Layout.Size
                ? declarations[(int)index]
                : throw ThrongException.Malformed($"there is no {what} {index} of {size} bytes");

        private Frame ReadHeader()
        {
            frame.Clear();
            frame.Size = parts.Size;
            for (var fields = new ProtoReader(parts.First, 0, parts.FirstCount); fields.Next();)
            {
                switch (fields.Field)
                {
                    case 1: frame.Tick = fields.Number; break;
                    case 3: frame.Full = fields.Number != 0; break;
                    case 4: frame.History = fields.Number; break;
                    case 7: frame.EventsMissed = fields.Number != 0; break;
                    case 8: frame.Truncated = fields.Number != 0; break;
                    case 9: frame.Revision = (uint)fields.Number; break;
                    case 10: frame.Applied = fields.Number; break;
                }
            }
            frame.History = frame.Full ? frame.History : History;
            return frame;
        }

        private void ReadEntities()
        {
            bool afresh = next != null || frame.History != History;
            if (afresh && !frame.Full)
            {
                throw ThrongException.Malformed("the first frame is not full");
            }
            if (!afresh && frame.Tick < Tick)
            {
                throw ThrongException.Malformed($"tick {frame.Tick} comes after tick {Tick}");
            }
            if (next != null)
            {
                (Schema, globals, next) = (next, new byte[next.Globals.Count][], null);
            }
            entities.Decode(Schema, parts, frame, afresh);
            foreach (Entity entity in frame.Entered)
            {
                entity.Record(frame.Tick, frame.Tick, 0);
            }
            foreach (Entity entity in frame.Updated)
            {
                entity.Record(frame.Tick, Tick, hold);
            }
            (Tick, History) = (frame.Tick, frame.History);
        }

        private void ReadEventsAndGlobals()
        {
            for (var fields = new ProtoReader(parts.First, 0, parts.FirstCount); fields.Next();)
            {
                switch (fields.Field)
                {
                    case 5: ReadEvent(fields.Message); break;
                    case 6: ReadGlobal(fields.Message); break;
                }
            }
        }

        private void ReadEvent(ProtoReader fields)
        {
            ulong type = 0, tick = 0, entity = 0;
            int start = 0, count = 0;
            Vec3? position = null;
            while (fields.Next())
            {
                switch (fields.Field)
                {
                    case 1: type = fields.Number; break;
                    case 2: tick = fields.Number; break;
                    case 3: entity = fields.Number; break;
                    case 4: position = new Vec3(Coordinate(fields, 0), Coordinate(fields, 1), Coordinate(fields, 2)); break;
                    case 5: (start, count) = (fields.Start, fields.Count); break;
                }
            }
            Declaration declaration = Declared(Schema.Events, type, count, "event");
            frame.EventList.Add(new WorldEvent(declaration.Name, tick, entity, position, new Value(declaration.Layout, parts.First, start, start + count)));
        }

        private double Coordinate(ProtoReader field, int axis) =>
            Bytes.ReadFloat(parts.First, field.Start + axis * sizeof(double), sizeof(double), field.Start + field.Count);

        private void ReadGlobal(ProtoReader fields)
        {
            ulong index = 0;
            int start = 0, count = 0;
            while (fields.Next())
            {
                switch (fields.Field)
                {
                    case 1: index = fields.Number; break;
                    case 2: (start, count) = (fields.Start, fields.Count); break;
                }
            }
            Declaration declaration = Declared(Schema.Globals, index, count, "global");
            byte[] packed = globals[index] ??= new byte[declaration.Layout.Size];
            Buffer.BlockCopy(parts.First, start, packed, 0, count);
            Array.Clear(packed, count, packed.Length - count);
            frame.GlobalList.Add(declaration.Name);
        }
    }
}
