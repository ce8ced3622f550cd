using System;
using System.Collections.Generic;
using System.Linq;

namespace Throng.Tests
{
    /// <summary>Writes compact frames whose entities have only the golden schema's position.</summary>
    internal sealed class FrameBuilder
    {
        private readonly ProtoWriter fields = new ProtoWriter();
        private readonly List<bool> bits = new List<bool>();

        public FrameBuilder(ulong tick) => fields.Prepend(1, tick);

        public FrameBuilder Full(ulong history = 0) => With(3, 1).With(4, history);

        public FrameBuilder Revision(uint revision) => With(9, revision);

        public FrameBuilder Applied(ulong sequence) => With(10, sequence);

        public FrameBuilder With(uint field, ulong number)
        {
            fields.Prepend(field, number);
            return this;
        }

        public FrameBuilder WithBytes(uint field, params byte[] data)
        {
            fields.Prepend(field, data, data.Length);
            return this;
        }

        /// <summary>Adds a walker.</summary>
        public FrameBuilder Enter(ulong id, double x, double y = 0) => Unsigned(1).Unsigned(4).Bits(id, 64).Define(x, y);

        /// <summary>Puts the next entity elsewhere.</summary>
        public FrameBuilder Rewrite(double x, double y = 0) => Unsigned(1).Unsigned(3).Define(x, y);

        /// <summary>Changes the speed of the next entity, in steps.</summary>
        public FrameBuilder Wake(long x) => Unsigned(1).Unsigned(0).Signed(x).Signed(0).Signed(0);

        /// <summary>Lets the next entity go on along X.</summary>
        public FrameBuilder Coast() => Unsigned(0).Signed(0);

        public FrameBuilder Leave() => Unsigned(1).Unsigned(1);

        public byte[] Build()
        {
            var entities = new byte[(bits.Count + 7) / 8];
            for (int i = 0; i < bits.Count; i++)
            {
                entities[i / 8] |= (byte)(bits[i] ? 128 >> i % 8 : 0);
            }
            return WithBytes(2, entities).fields.Message.ToArray();
        }

        private FrameBuilder Define(double x, double y) =>
            Bits(0, 1).Unsigned(1).Unsigned(1).Unsigned(0).Signed((long)Math.Round(x * 100)).Signed((long)Math.Round(y * 100)).Signed(0);

        private FrameBuilder Signed(long value) => Unsigned((ulong)(value < 0 ? -2 * value - 1 : 2 * value));

        private FrameBuilder Unsigned(ulong value)
        {
            int length = Convert.ToString((long)value + 1, 2).Length;
            return Bits(0, length - 1).Bits(value + 1, length);
        }

        private FrameBuilder Bits(ulong value, int count)
        {
            while (count-- > 0)
            {
                bits.Add((value >> count & 1) != 0);
            }
            return this;
        }
    }
}
