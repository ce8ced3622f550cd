using System;
using System.Text;

namespace Throng
{
    /// <summary>A struct that is sent as a player's input.</summary>
    public interface IWritable
    {
        /// <summary>The input's name in the schema.</summary>
        string Name { get; }

        /// <summary>Writes the struct's fields. Those that it leaves out keep their defaults.</summary>
        void Write(ValueWriter writer);
    }

    /// <summary>
    /// Fills a packed value. Numbers convert between kinds. What does not fit, and what is set
    /// but not there, throws an <see cref="ArgumentException"/> that names the field.
    /// </summary>
    public readonly struct ValueWriter
    {
        private const double TwoTo63 = 9223372036854775808.0;
        private static readonly UTF8Encoding StrictUtf8 = new UTF8Encoding(false, true);

        private readonly byte[] bytes;
        private readonly int at;
        private readonly string name;

        private ValueWriter(Layout layout, byte[] bytes, int at, string name) => (Layout, this.bytes, this.at, this.name) = (layout, bytes, at, name);

        /// <summary>The value's type, or null if it is not there.</summary>
        public Layout Layout { get; }

        /// <summary>Whether the schema has this value.</summary>
        public bool Exists => Layout != null;

        private Kind Kind => Layout?.Kind ?? Kind.Unknown;

        /// <summary>A field of a struct.</summary>
        public ValueWriter this[string name] => Layout?.Find(name) is Field field ? this[field] : new ValueWriter(null, null, 0, name);

        /// <summary>A field that <see cref="Layout.Find"/> returned for this value's layout. It may be null.</summary>
        public ValueWriter this[Field field] =>
            field == null || !Exists ? new ValueWriter(null, null, 0, name) : new ValueWriter(field.Layout, bytes, at + field.Offset, field.Name);

        /// <summary>An element of an array, or of a list within the count that has been set.</summary>
        public ValueWriter this[int index] => new Value(Layout, bytes, at, at + (Layout?.Size ?? 0))[index].Exists
            ? new ValueWriter(Layout.Element, bytes, at + Layout.OffsetOf(index), name)
            : throw Unfit($"it has no element {index}");

        /// <summary>Sets a bool, or a number to 0 or 1.</summary>
        public void Set(bool value) => Set(value ? 1UL : 0UL);

        /// <summary>Sets a number.</summary>
        public void Set(long value)
        {
            if (value >= 0)
            {
                Set((ulong)value);
            }
            else if (Exists && Layout.IsFloat)
            {
                Set((double)value);
            }
            else if (Exists && Layout.IsSigned && value >= long.MinValue >> (64 - 8 * Layout.Size))
            {
                Bytes.Write(bytes, at, Layout.Size, (ulong)value);
            }
            else
            {
                throw Unfit(value);
            }
        }

        /// <summary>Sets a number or an entity.</summary>
        public void Set(ulong value)
        {
            if (Exists && Layout.IsFloat)
            {
                Set((double)value);
                return;
            }
            int bits = Kind == Kind.Bool ? 1 : !Exists ? 0 : Layout.IsSigned ? 8 * Layout.Size - 1 : Layout.IsUnsigned ? 8 * Layout.Size : 0;
            if (bits == 0 || value > ulong.MaxValue >> (64 - bits))
            {
                throw Unfit(value);
            }
            Bytes.Write(bytes, at, Layout.Size, value);
        }

        /// <summary>Sets a number. It must be finite, and whole if the field is an integer.</summary>
        public void Set(double value)
        {
            if (Exists && Layout.IsFloat && Math.Abs(value) <= (Kind == Kind.Float32 ? float.MaxValue : double.MaxValue))
            {
                Bytes.WriteFloat(bytes, at, Layout.Size, value);
            }
            else if (value != Math.Floor(value) || value < -TwoTo63 || value >= 2 * TwoTo63)
            {
                throw Unfit(value);
            }
            else if (value < 0)
            {
                Set((long)value);
            }
            else
            {
                Set((ulong)value);
            }
        }

        /// <summary>Sets a text. Null counts as empty.</summary>
        public void Set(string value)
        {
            value ??= "";
            int count;
            try
            {
                count = Kind == Kind.Text ? StrictUtf8.GetByteCount(value) : throw Unfit("it is not a text");
            }
            catch (EncoderFallbackException)
            {
                throw Unfit("the text has half of a character, as when it is cut inside an emoji");
            }
            if (count > Layout.Capacity)
            {
                throw Unfit($"the text has {count} bytes, and the limit is {Layout.Capacity}");
            }
            Array.Clear(bytes, at, Layout.Size);
            Bytes.Write(bytes, at, Layout.CountSize, (ulong)count);
            StrictUtf8.GetBytes(value, 0, value.Length, bytes, at + Layout.CountSize);
        }

        /// <summary>Gives a list so many elements, each with its defaults. For an array, it checks that there is room for them.</summary>
        public void SetCount(int count)
        {
            if (Kind is not (Kind.List or Kind.Array))
            {
                throw Unfit("it is not a list");
            }
            if (count < 0 || count > Layout.Capacity)
            {
                throw Unfit($"it has room for {Layout.Capacity} elements, not {count}");
            }
            if (Kind == Kind.List)
            {
                Array.Clear(bytes, at, Layout.Size);
                Bytes.Write(bytes, at, Layout.CountSize, (ulong)count);
                SetElementDefaults(count);
            }
        }

        /// <summary>Clears the start of an array, and returns a writer of a value there that has its defaults.</summary>
        internal static ValueWriter Start(Declaration declaration, byte[] bytes)
        {
            Array.Clear(bytes, 0, declaration.Layout.Size);
            var writer = new ValueWriter(declaration.Layout, bytes, 0, declaration.Name);
            writer.SetDefaults();
            return writer;
        }

        internal void SetJson(JsonTree json, bool dropUnknown)
        {
            switch (json.Kind)
            {
                case JsonKind.Null:
                    break;
                case JsonKind.Object when Kind == Kind.Struct:
                    foreach (string member in json.Names)
                    {
                        if (this[member].Exists || !dropUnknown)
                        {
                            this[member].SetJson(json[member], dropUnknown);
                        }
                    }
                    break;
                case JsonKind.Array:
                    SetCount(json.Items.Count);
                    for (int i = 0; i < json.Items.Count; i++)
                    {
                        this[i].SetJson(json.Items[i], dropUnknown);
                    }
                    break;
                case JsonKind.Bool:
                    Set(json.AsBool());
                    break;
                case JsonKind.String when Kind == Kind.Text:
                    Set(json.AsString());
                    break;
                case var _ when json.TryUInt64(out ulong unsigned):
                    Set(unsigned);
                    break;
                case var _ when json.TryInt64(out long signed):
                    Set(signed);
                    break;
                case var _ when json.TryDouble(out double number):
                    Set(number);
                    break;
                default:
                    throw Unfit($"a JSON {json.Kind} does not fit {Kind}");
            }
        }

        private void SetDefaults()
        {
            foreach (Field field in Layout.Fields)
            {
                this[field].SetDefaults();
                this[field].SetJson(field.Default, true);
            }
            SetElementDefaults(Kind == Kind.Array ? Layout.Capacity : 0);
        }

        private void SetElementDefaults(int count)
        {
            for (int i = 0; i < count && Layout.Element.Kind is Kind.Struct or Kind.Array; i++)
            {
                this[i].SetDefaults();
            }
        }

        private ArgumentException Unfit(IFormattable number) => Unfit(FormattableString.Invariant($"{number} does not fit {Kind}"));

        private ArgumentException Unfit(string why) => new ArgumentException($"\"{name}\": {(Exists ? why : "there is no such field")}");
    }
}
