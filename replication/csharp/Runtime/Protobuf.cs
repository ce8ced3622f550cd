using System;
using System.Text;

namespace Throng
{
    /// <summary>Goes through the fields of a protobuf message.</summary>
    internal struct ProtoReader
    {
        private readonly byte[] bytes;
        private readonly int end;
        private int at;

        public ProtoReader(byte[] bytes, int start, int count)
            : this() => (this.bytes, at, end) = (bytes, start, start + count);

        public ulong Field { get; private set; }

        /// <summary>The value of a varint or a fixed field.</summary>
        public ulong Number { get; private set; }

        /// <summary>Where the bytes of any field but a varint are.</summary>
        public int Start => at - Count;

        public int Count { get; private set; }

        public ProtoReader Message => new ProtoReader(bytes, Start, Count);

        public bool Next()
        {
            if (at == end)
            {
                return false;
            }
            ulong tag = ReadVarint();
            ulong type = tag & 7;
            ulong count = type switch
            {
                0 => 0,
                1 => 8,
                2 => ReadVarint(),
                5 => 4,
                _ => throw ThrongException.Malformed("a field has an unknown wire type"),
            };
            if (count > (ulong)(end - at))
            {
                throw ThrongException.Malformed("a field is cut short");
            }
            Field = tag >> 3;
            Count = (int)count;
            Number = type == 0 ? ReadVarint() : type == 2 ? 0 : Bytes.Read(bytes, at, Count, end);
            at += Count;
            return true;
        }

        private ulong ReadVarint()
        {
            ulong value = 0;
            for (int shift = 0; shift < 64 && at < end; shift += 7)
            {
                byte next = bytes[at++];
                value |= (ulong)(next & 127) << shift;
                if (next < 128)
                {
                    return value;
                }
            }
            throw ThrongException.Malformed("a number has no end");
        }
    }

    /// <summary>Builds a protobuf message from its end to its start, so that the length of a nested one is known in time.</summary>
    internal sealed class ProtoWriter
    {
        private byte[] bytes = new byte[256];

        public int Count { get; private set; }

        public ArraySegment<byte> Message => new ArraySegment<byte>(bytes, bytes.Length - Count, Count);

        public void Clear() => Count = 0;

        public void Prepend(uint field, ulong number)
        {
            PrependVarint(number);
            PrependVarint(field << 3);
        }

        public void Prepend(uint field, byte[] data, int count)
        {
            int at = Reserve(count);
            Buffer.BlockCopy(data, 0, bytes, at, count);
            PrependHeader(field, count);
        }

        public void Prepend(uint field, string text)
        {
            int count = Encoding.UTF8.GetByteCount(text);
            int at = Reserve(count);
            Encoding.UTF8.GetBytes(text, 0, text.Length, bytes, at);
            PrependHeader(field, count);
        }

        /// <summary>Makes all that has been written a field of an outer message.</summary>
        public void Nest(uint field) => PrependHeader(field, Count);

        private void PrependHeader(uint field, int count)
        {
            PrependVarint((ulong)count);
            PrependVarint(field << 3 | 2);
        }

        private void PrependVarint(ulong value)
        {
            int size = 1;
            for (ulong rest = value >> 7; rest != 0; rest >>= 7)
            {
                size++;
            }
            for (int at = Reserve(size); size > 0; size--, value >>= 7)
            {
                bytes[at++] = (byte)(size > 1 ? value | 128 : value);
            }
        }

        private int Reserve(int size)
        {
            if (Count + size > bytes.Length)
            {
                var larger = new byte[2 * (Count + size)];
                Buffer.BlockCopy(bytes, bytes.Length - Count, larger, larger.Length - Count, Count);
                bytes = larger;
            }
            Count += size;
            return bytes.Length - Count;
        }
    }
}
