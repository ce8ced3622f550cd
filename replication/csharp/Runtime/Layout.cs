using System;
using System.Collections.Generic;

namespace Throng
{
    /// <summary>The kinds of packed value.</summary>
    public enum Kind
    {
        /// <summary>A value that is not there, or of a kind that a later version has added.</summary>
        Unknown,
        /// <summary>One byte, 0 or 1.</summary>
        Bool,
        /// <summary>An sbyte.</summary>
        Int8,
        /// <summary>A short.</summary>
        Int16,
        /// <summary>An int.</summary>
        Int32,
        /// <summary>A long.</summary>
        Int64,
        /// <summary>A byte.</summary>
        UInt8,
        /// <summary>A ushort.</summary>
        UInt16,
        /// <summary>A uint.</summary>
        UInt32,
        /// <summary>A ulong.</summary>
        UInt64,
        /// <summary>An entity's ID, as a ulong.</summary>
        Entity,
        /// <summary>A float.</summary>
        Float32,
        /// <summary>A double.</summary>
        Float64,
        /// <summary>Named fields. A tag has none.</summary>
        Struct,
        /// <summary>A fixed number of elements.</summary>
        Array,
        /// <summary>Up to a number of elements.</summary>
        List,
        /// <summary>Up to a number of bytes of UTF-8.</summary>
        Text,
    }

    /// <summary>A field of a struct.</summary>
    public sealed class Field
    {
        internal Field(JsonTree json)
        {
            Name = json["name"].AsString();
            Layout = new Layout(json["type"]);
            Offset = Layout.ReadSize(json["packed_offset"]);
            // A default is a string that holds JSON, or the text itself.
            string given = json["default"].AsString();
            Default = given.Length == 0 ? JsonTree.Null : Layout.Kind == Kind.Text ? given : JsonTree.Parse(given);
        }

        /// <summary>Its name in the schema.</summary>
        public string Name { get; }

        /// <summary>Its type.</summary>
        public Layout Layout { get; }

        /// <summary>Where it starts in the struct's packed form.</summary>
        public int Offset { get; }

        internal JsonTree Default { get; }
    }

    /// <summary>The type of a packed value. A new schema has new layouts, so their identity can key a cache.</summary>
    public sealed class Layout
    {
        /// <summary>The bytes of the count that starts a list or a text.</summary>
        internal const int CountSize = 2;
        private const int MaxSize = 16 << 20;

        private readonly List<Field> fields = new List<Field>();
        private readonly Dictionary<string, Field> byName = new Dictionary<string, Field>();

        internal Layout(JsonTree json)
        {
            Size = ReadSize(json["packed_size"]);
            Capacity = ReadSize(json["len"]);
            Element = json["elem"].Kind == JsonKind.Object ? new Layout(json["elem"]) : null;
            long elements = Element == null ? -MaxSize : (long)Capacity * Element.Size;
            (Kind kind, long size) = json["kind"].AsString() switch
            {
                "bool" => (Kind.Bool, 1),
                "int8" => (Kind.Int8, 1),
                "int16" => (Kind.Int16, 2),
                "int32" => (Kind.Int32, 4),
                "int64" => (Kind.Int64, 8),
                "uint8" => (Kind.UInt8, 1),
                "uint16" => (Kind.UInt16, 2),
                "uint32" => (Kind.UInt32, 4),
                "uint64" => (Kind.UInt64, 8),
                "entity" => (Kind.Entity, 8),
                "float32" => (Kind.Float32, 4),
                "float64" => (Kind.Float64, 8),
                "struct" => (Kind.Struct, Size),
                "array" => (Kind.Array, elements),
                "list" => (Kind.List, CountSize + elements),
                "text" => (Kind.Text, CountSize + Capacity),
                _ => (Kind.Unknown, Size),
            };
            Kind = size == Size ? kind : throw new FormatException($"a value of kind {kind} cannot have {Size} bytes");
            foreach (JsonTree item in json["fields"].Items)
            {
                var field = new Field(item);
                if (field.Offset + field.Layout.Size > Size)
                {
                    throw new FormatException($"the field \"{field.Name}\" lies outside its struct");
                }
                fields.Add(field);
                byName[field.Name] = field;
                if (item["was"].AsString(null) is string was && !byName.ContainsKey(was))
                {
                    byName[was] = field;
                }
            }
        }

        /// <summary>Which kind of value it describes.</summary>
        public Kind Kind { get; }

        /// <summary>The bytes of the packed form.</summary>
        public int Size { get; }

        /// <summary>The elements of an array, the most of a list, or the most bytes of a text.</summary>
        public int Capacity { get; }

        /// <summary>The type of an array's or a list's elements, or null.</summary>
        public Layout Element { get; }

        /// <summary>The fields of a struct.</summary>
        public ReadOnlyList<Field> Fields => new ReadOnlyList<Field>(fields);

        internal bool IsSigned => Kind is >= Kind.Int8 and <= Kind.Int64;

        internal bool IsUnsigned => Kind is >= Kind.UInt8 and <= Kind.Entity;

        internal bool IsFloat => Kind is Kind.Float32 or Kind.Float64;

        /// <summary>Returns the field of that name, or else the one that has been renamed from it, or null.</summary>
        public Field Find(string name) => byName.TryGetValue(name, out Field field) ? field : null;

        internal static int ReadSize(JsonTree json)
        {
            long size = json.AsInt64();
            return size is >= 0 and <= MaxSize ? (int)size : throw new FormatException($"{size} is not a size from 0 to {MaxSize}");
        }

        internal int OffsetOf(int element) => (Kind == Kind.List ? CountSize : 0) + element * Element.Size;
    }
}
