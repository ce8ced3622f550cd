using System;
using System.Diagnostics;

namespace Throng
{
    /// <summary>Turns the uneven arrival of frames into a time to draw at, which runs evenly and never goes back.</summary>
    public sealed class Clock
    {
        private const double Smoothing = 0.05, MaxErrorSeconds = 0.5;

        // At the time origin, the world is thought to have been at the tick start.
        private double origin = double.NaN, start;
        private double newest, drawn;

        /// <summary>The seconds on a timer that never goes back.</summary>
        public static double Now => (double)Stopwatch.GetTimestamp() / Stopwatch.Frequency;

        /// <summary>The world's ticks in a second. A client sets it for its own clock.</summary>
        public double TickRate { get; set; }

        /// <summary>How far drawing stays behind the frames. Two or three frames' time hides most jitter.</summary>
        public TimeSpan Delay { get; set; } = TimeSpan.FromMilliseconds(100);

        /// <summary>Tells the clock of a frame that arrived at a time, in seconds. A client does this for its own.</summary>
        public void Observe(ulong tick, double now)
        {
            if (tick < newest)
            {
                drawn = 0; // It is another history.
            }
            double expected = start + (now - origin) * TickRate;
            if (double.IsNaN(expected) || Math.Abs(tick - expected) > MaxErrorSeconds * TickRate)
            {
                expected = tick;
            }
            (origin, start, newest) = (now, expected + Smoothing * (tick - expected), tick);
        }

        /// <summary>Returns the tick to draw now, with a fraction.</summary>
        public double Tick() => Tick(Now);

        /// <summary>Returns the tick to draw at a time, in seconds.</summary>
        public double Tick(double now)
        {
            double tick = start + (now - origin - Delay.TotalSeconds) * TickRate;
            if (tick > drawn)
            {
                drawn = Math.Min(tick, newest);
            }
            return drawn;
        }
    }
}
