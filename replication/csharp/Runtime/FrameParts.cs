using System;

namespace Throng
{
    /// <summary>Joins the parts of a frame. The first has all of its fields, and each has some of its entities.</summary>
    internal sealed class FrameParts
    {
        public const int MaxBytes = 1 << 30;
        private const int EntitiesField = 2, MoreField = 11;

        public byte[] First = Array.Empty<byte>(), Entities = Array.Empty<byte>();
        public int FirstCount, EntitiesCount, Size;

        private bool more;

        /// <summary>Forgets a frame that is not whole.</summary>
        public void Drop() => more = false;

        /// <summary>Copies a message, and reports whether the frame is whole with it.</summary>
        public bool Add(byte[] message, int offset, int count)
        {
            if (!more)
            {
                Bytes.Grow(ref First, count);
                Buffer.BlockCopy(message, offset, First, 0, count);
                (FirstCount, EntitiesCount, Size) = (count, 0, 0);
            }
            if (count > MaxBytes - Size)
            {
                throw ThrongException.Malformed($"it has more than {MaxBytes >> 20} MiB");
            }
            Size += count;
            more = false;
            for (var fields = new ProtoReader(message, offset, count); fields.Next();)
            {
                if (fields.Field == EntitiesField)
                {
                    Bytes.Grow(ref Entities, EntitiesCount + fields.Count);
                    Buffer.BlockCopy(message, fields.Start, Entities, EntitiesCount, fields.Count);
                    EntitiesCount += fields.Count;
                }
                more |= fields.Field == MoreField && fields.Number != 0;
            }
            return !more;
        }
    }
}
