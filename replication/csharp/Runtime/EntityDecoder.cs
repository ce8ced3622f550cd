using System.Collections.Generic;
using System.Text;

namespace Throng
{
    /// <summary>Holds the entities in view, and applies the operations of the compact encoding to them.</summary>
    internal sealed class EntityDecoder
    {
        private const int Wake = 0, Leave = 1, Destroy = 2, Rewrite = 3, Enter = 4;
        private const int MaxShapes = 4096;

        private readonly BitReader reader = new BitReader();
        private readonly Dictionary<string, Shape> shapes = new Dictionary<string, Shape>();
        private readonly List<Declaration> fragments = new List<Declaration>();
        private readonly StringBuilder shapeKey = new StringBuilder();
        // During a full frame, the entities of the frame before that have not come again yet.
        private readonly Dictionary<ulong, Entity> before = new Dictionary<ulong, Entity>();

        /// <summary>In the order in which they entered, which is how the operations count them.</summary>
        public List<Entity> List { get; } = new List<Entity>();

        public Dictionary<ulong, Entity> ById { get; } = new Dictionary<ulong, Entity>();

        /// <summary>Decodes a frame's entities into its lists. If it starts afresh, no earlier entity goes on, whatever its ID.</summary>
        public void Decode(Schema schema, FrameParts parts, Frame frame, bool afresh)
        {
            if (frame.Full)
            {
                SetAside(frame, afresh);
            }
            reader.Reset(parts.Entities, parts.EntitiesCount);
            int known = List.Count;
            for (long cursor = -1; !reader.Done;)
            {
                long code = reader.Unsigned();
                bool named = (code & 1) != 0;
                long operation = named ? reader.Unsigned() : Wake;
                if (operation == Enter)
                {
                    ReadEnter(schema, frame);
                    continue;
                }
                cursor += code / 2 + 1;
                Entity entity = cursor < known ? List[(int)cursor] : throw ThrongException.Malformed("an operation is past the last entity");
                switch (operation)
                {
                    case Wake:
                        entity.Update(reader, frame.Tick, named);
                        frame.UpdatedList.Add(entity);
                        break;
                    case Rewrite:
                        ReadDefinition(schema, entity, frame);
                        break;
                    case Leave or Destroy:
                        entity.Gone = true;
                        entity.Destroyed = operation == Destroy;
                        ById.Remove(entity.Id);
                        frame.LeftList.Add(entity);
                        break;
                    default:
                        throw ThrongException.Malformed($"there is no operation {operation}");
                }
            }
            if (List.Count > ById.Count)
            {
                List.RemoveAll(entity => entity.Gone);
            }
            foreach (KeyValuePair<ulong, Entity> absent in before)
            {
                frame.LeftList.Add(absent.Value);
            }
            before.Clear();
        }

        private void SetAside(Frame frame, bool afresh)
        {
            if (afresh)
            {
                frame.LeftList.AddRange(List);
                shapes.Clear();
            }
            else
            {
                foreach (Entity entity in List)
                {
                    before.Add(entity.Id, entity);
                }
            }
            List.Clear();
            ById.Clear();
        }

        private void ReadEnter(Schema schema, Frame frame)
        {
            ulong id = reader.Bits(64);
            if (ById.ContainsKey(id))
            {
                throw ThrongException.Malformed($"entity {id} enters twice");
            }
            Entity entity = before.TryGetValue(id, out Entity old) ? old : new Entity(id);
            before.Remove(id);
            ReadDefinition(schema, entity, frame);
            ById.Add(id, entity);
            List.Add(entity);
        }

        private void ReadDefinition(Schema schema, Entity entity, Frame frame)
        {
            bool exact = reader.Bit();
            long place = reader.Unsigned();
            if (place > schema.Templates.Length)
            {
                throw ThrongException.Malformed($"there is no template {place}");
            }
            List<Entity> report = entity.Track == null ? frame.EnteredList : frame.UpdatedList;
            if (entity.Define(place == 0 ? Template.None : schema.Templates[place - 1], new Track(ReadShape(schema, exact), reader, frame.Tick)))
            {
                report.Add(entity);
            }
        }

        private Shape ReadShape(Schema schema, bool exact)
        {
            fragments.Clear();
            shapeKey.Clear().Append(exact ? 'x' : 'r');
            for (long count = reader.Unsigned(), index = -1; count > 0; count--)
            {
                index += reader.Unsigned() + 1;
                fragments.Add(index < schema.Fragments.Count ? schema.Fragments[(int)index] : throw ThrongException.Malformed($"there is no fragment {index}"));
                shapeKey.Append((char)(index >> 16)).Append((char)index);
            }
            string key = shapeKey.ToString();
            if (!shapes.TryGetValue(key, out Shape shape))
            {
                if (shapes.Count == MaxShapes)
                {
                    shapes.Clear();
                }
                shapes[key] = shape = new Shape(schema, fragments, exact);
            }
            return shape;
        }
    }
}
