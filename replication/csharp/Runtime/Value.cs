using System;
using System.Collections.Generic;
using System.Text;

namespace Throng
{
    /// <summary>A struct that a fragment, an event or a global is read into.</summary>
    public interface IReadable
    {
        /// <summary>The name in the schema. It must not depend on the struct's fields.</summary>
        string Name { get; }

        /// <summary>Sets the struct's fields from a value.</summary>
        void Read(Value value);
    }

    /// <summary>
    /// A view of a packed value, good until the mirror's next frame. Reading allocates nothing but strings, and never
    /// fails: numbers convert between kinds, and what is not there is zero or empty. So code outlasts its schema.
    /// </summary>
    public readonly struct Value
    {
        [ThreadStatic]
        private static char[] decoded;

        private readonly byte[] bytes;
        private readonly int at;
        // Zero bytes at the end of a payload are left off, so the value may reach past this.
        private readonly int end;

        internal Value(Layout layout, byte[] bytes, int at, int end) => (Layout, this.bytes, this.at, this.end) = (layout, bytes, at, end);

        /// <summary>Its type, or null if it is not there.</summary>
        public Layout Layout { get; }

        /// <summary>Whether it is there.</summary>
        public bool Exists => Layout != null;

        /// <summary>Its kind, which is Unknown if it is not there.</summary>
        public Kind Kind => Layout?.Kind ?? Kind.Unknown;

        /// <summary>The elements of an array or a list, or the bytes of a text.</summary>
        public int Count => Kind switch
        {
            Kind.Array => Layout.Capacity,
            Kind.List or Kind.Text => Math.Min((int)Bytes.Read(bytes, at, Layout.CountSize, end), Layout.Capacity),
            _ => 0,
        };

        private ulong Bits => Bytes.Read(bytes, at, Layout.Size, end);

        /// <summary>A field of a struct.</summary>
        public Value this[string name] => this[Layout?.Find(name)];

        /// <summary>A field that <see cref="Layout.Find"/> returned for this value's layout. It may be null.</summary>
        public Value this[Field field] => field == null || !Exists ? default : new Value(field.Layout, bytes, at + field.Offset, end);

        /// <summary>An element of an array or a list.</summary>
        public Value this[int index] =>
            Layout?.Element == null || index < 0 || index >= Count ? default : new Value(Layout.Element, bytes, at + Layout.OffsetOf(index), end);

        /// <summary>Reports whether a bool is true, or a number is not zero.</summary>
        public bool AsBool() => AsDouble() != 0;

        /// <summary>Returns a number of any kind as a double.</summary>
        public double AsDouble() =>
            !Exists ? 0
            : Layout.IsFloat ? Bytes.ReadFloat(bytes, at, Layout.Size, end)
            : Layout.IsSigned ? AsInt64()
            : (double)AsUInt64();

        /// <summary>Returns a number of any kind as a float.</summary>
        public float AsSingle() => (float)AsDouble();

        /// <summary>Returns the int that is nearest to a number, without its fraction.</summary>
        public int AsInt32() => (int)AsInt64(int.MinValue, int.MaxValue);

        /// <summary>Returns the integer from min to max that is nearest to a number, without its fraction. NaN counts as 0.</summary>
        public long AsInt64(long min = long.MinValue, long max = long.MaxValue)
        {
            long value;
            if (Exists && Layout.IsSigned)
            {
                int unused = 64 - 8 * Layout.Size;
                value = (long)(Bits << unused) >> unused;
            }
            else if (Exists && Layout.IsFloat && AsDouble() < 0)
            {
                value = (long)Math.Max(AsDouble(), long.MinValue);
            }
            else
            {
                value = (long)AsUInt64(long.MaxValue);
            }
            return Math.Min(Math.Max(value, min), max);
        }

        /// <summary>Returns an entity's ID, or the integer from 0 to max that is nearest to a number, without its fraction.</summary>
        public ulong AsUInt64(ulong max = ulong.MaxValue)
        {
            if (Exists && Layout.IsFloat)
            {
                double value = AsDouble();
                return value >= max ? max : value > 0 ? (ulong)value : 0;
            }
            return !Exists ? 0
                : Layout.IsSigned ? Math.Min((ulong)AsInt64(0), max)
                : Layout.IsUnsigned || Kind == Kind.Bool ? Math.Min(Bits, max)
                : 0;
        }

        /// <summary>Returns a text. If it equals previous, that is returned and nothing is allocated.</summary>
        public string AsString(string previous = null)
        {
            int count = Kind == Kind.Text ? Count : 0;
            if (count == 0)
            {
                return "";
            }
            decoded ??= Array.Empty<char>();
            Bytes.Grow(ref decoded, count);
            int start = Math.Min(at + Layout.CountSize, end);
            int present = Math.Min(count, end - start);
            int length = Encoding.UTF8.GetChars(bytes, start, present, decoded, 0);
            Array.Clear(decoded, length, count - present);
            length += count - present;

            bool same = previous?.Length == length;
            for (int i = 0; same && i < length; i++)
            {
                same = previous[i] == decoded[i];
            }
            return same ? previous : new string(decoded, 0, length);
        }

        /// <summary>Returns a copy of the value, as the plain encoding has it.</summary>
        public JsonTree ToJson()
        {
            switch (Kind)
            {
                case Kind.Struct:
                    var members = new JsonTree();
                    foreach (Field field in Layout.Fields)
                    {
                        members[field.Name] = this[field].ToJson();
                    }
                    return members;
                case Kind.Array or Kind.List:
                    var items = new List<JsonTree>();
                    for (int i = 0; i < Count; i++)
                    {
                        items.Add(this[i].ToJson());
                    }
                    return new JsonTree(items);
                case Kind.Text:
                    return AsString();
                case Kind.Bool:
                    return AsBool();
                case Kind.Int64:
                    return AsInt64();
                case Kind.UInt64 or Kind.Entity:
                    return AsUInt64();
                case Kind.Unknown:
                    return JsonTree.Null;
                default:
                    return AsDouble();
            }
        }

        /// <summary>Returns the value as JSON.</summary>
        public override string ToString() => ToJson().ToString();

        internal bool ReadInto<T>(ref T target)
            where T : struct, IReadable
        {
            if (Exists)
            {
                target.Read(this);
            }
            return Exists;
        }
    }
}
