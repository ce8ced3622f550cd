using System;

namespace Throng
{
    /// <summary>A place in the world, or the way between two. X and Y span the ground.</summary>
    public readonly struct Vec3 : IEquatable<Vec3>
    {
        /// <summary>Makes a vector.</summary>
        public Vec3(double x, double y, double z = 0) => (X, Y, Z) = (x, y, z);

        /// <summary>The first coordinate on the ground.</summary>
        public double X { get; }

        /// <summary>The second coordinate on the ground.</summary>
        public double Y { get; }

        /// <summary>The height.</summary>
        public double Z { get; }

        /// <summary>The distance from zero.</summary>
        public double Length => Math.Sqrt(X * X + Y * Y + Z * Z);

        /// <summary>Adds two vectors.</summary>
        public static Vec3 operator +(Vec3 a, Vec3 b) => new Vec3(a.X + b.X, a.Y + b.Y, a.Z + b.Z);

        /// <summary>Subtracts a vector. In a world that wraps, use <see cref="Schema.Towards"/>.</summary>
        public static Vec3 operator -(Vec3 a, Vec3 b) => new Vec3(a.X - b.X, a.Y - b.Y, a.Z - b.Z);

        /// <summary>Scales a vector.</summary>
        public static Vec3 operator *(Vec3 a, double factor) => new Vec3(a.X * factor, a.Y * factor, a.Z * factor);

        /// <summary>Reports whether two are the same.</summary>
        public static bool operator ==(Vec3 a, Vec3 b) => a.Equals(b);

        /// <summary>Reports whether two differ.</summary>
        public static bool operator !=(Vec3 a, Vec3 b) => !a.Equals(b);

        /// <inheritdoc/>
        public bool Equals(Vec3 other) => X.Equals(other.X) && Y.Equals(other.Y) && Z.Equals(other.Z);

        /// <inheritdoc/>
        public override bool Equals(object obj) => obj is Vec3 other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => (X, Y, Z).GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }
}
