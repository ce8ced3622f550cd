using System;
using System.Runtime.InteropServices;

namespace Throng
{
    /// <summary>Little-endian numbers in arrays of bytes.</summary>
    internal static class Bytes
    {
        /// <summary>Reads up to 8 bytes. Those from end on count as zero.</summary>
        public static ulong Read(byte[] bytes, int at, int size, int end)
        {
            ulong value = 0;
            for (int i = Math.Min(at + size, end) - 1; i >= at; i--)
            {
                value = value << 8 | bytes[i];
            }
            return value;
        }

        public static void Write(byte[] bytes, int at, int size, ulong value)
        {
            for (int i = 0; i < size; i++)
            {
                bytes[at + i] = (byte)(value >> 8 * i);
            }
        }

        public static double ReadFloat(byte[] bytes, int at, int size, int end)
        {
            ulong bits = Read(bytes, at, size, end);
            return size == 8 ? BitConverter.Int64BitsToDouble((long)bits) : new Float32 { Bits = (uint)bits }.Value;
        }

        public static void WriteFloat(byte[] bytes, int at, int size, double value) =>
            Write(bytes, at, size, size == 8 ? (ulong)BitConverter.DoubleToInt64Bits(value) : new Float32 { Value = (float)value }.Bits);

        /// <summary>Makes an array at least so long, and keeps what it holds.</summary>
        public static void Grow<T>(ref T[] array, int length)
        {
            if (array.Length < length)
            {
                Array.Resize(ref array, Math.Max(length, 2 * array.Length));
            }
        }

        [StructLayout(LayoutKind.Explicit)]
        private struct Float32
        {
            [FieldOffset(0)]
            public float Value;
            [FieldOffset(0)]
            public uint Bits;
        }
    }
}
