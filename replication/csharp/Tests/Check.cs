using System;
using System.Collections.Generic;

namespace Throng.Tests
{
    internal static class Check
    {
        // Both runtimes have this, and netstandard2.0 does not.
        private static readonly Func<long> AllocatedBytes =
            (Func<long>)typeof(GC).GetMethod("GetAllocatedBytesForCurrentThread").CreateDelegate(typeof(Func<long>));

        public static void That(bool holds, string what)
        {
            if (!holds)
            {
                throw new Exception("it is not so that " + what);
            }
        }

        public static void Equal<T>(T got, T want) => That(EqualityComparer<T>.Default.Equals(got, want), $"{got} equals {want}");

        public static void Items<T>(IEnumerable<T> got, params T[] want) => Equal(string.Join(" | ", got), string.Join(" | ", want));

        public static void Near(Vec3 got, double x, double y = 0) => That((got - new Vec3(x, y)).Length < 1e-6, $"{got} is near ({x}, {y})");

        public static T Throws<T>(string words, Action action)
            where T : Exception
        {
            try
            {
                action();
            }
            catch (Exception e) when ((e is AggregateException ? e.InnerException : e) is T thrown)
            {
                That(thrown.Message.Contains(words), $"\"{thrown.Message}\" has \"{words}\"");
                return thrown;
            }
            throw new Exception($"no {typeof(T).Name} with \"{words}\"");
        }

        public static long Allocated(Action action)
        {
            long before = AllocatedBytes();
            action();
            return AllocatedBytes() - before;
        }
    }
}
