using System;

namespace Throng
{
    /// <summary>Reads the codes of the compact encoding, the most significant bit first.</summary>
    internal sealed class BitReader
    {
        private const int MaxZeros = 48;

        private byte[] bytes;
        private long at, end;

        /// <summary>Whether only padding is left.</summary>
        public bool Done => at == end || (end - at < 8 && (bytes[at >> 3] & ((1 << (int)(end - at)) - 1)) == 0);

        public void Reset(byte[] source, int count) => (bytes, at, end) = (source, 0, 8L * count);

        public bool Bit() => at < end ? (bytes[at >> 3] >> (7 - (int)(at++ & 7)) & 1) != 0 : throw CutShort();

        public ulong Bits(int count)
        {
            if (count > end - at)
            {
                throw CutShort();
            }
            ulong value = 0;
            while (count > 0)
            {
                int left = 8 - (int)(at & 7);
                int taken = Math.Min(left, count);
                value = value << taken | (uint)(bytes[at >> 3] >> (left - taken) & ((1 << taken) - 1));
                at += taken;
                count -= taken;
            }
            return value;
        }

        /// <summary>Reads an Exp-Golomb code.</summary>
        public long Unsigned()
        {
            int zeros = 0;
            while (!Bit())
            {
                if (++zeros > MaxZeros)
                {
                    throw ThrongException.Malformed("a code is too long");
                }
            }
            return (1L << zeros) - 1 + (long)Bits(zeros);
        }

        public long Signed()
        {
            long value = Unsigned();
            return (value >> 1) ^ -(value & 1);
        }

        private static ThrongException CutShort() => ThrongException.Malformed("the entities are cut short");
    }
}
