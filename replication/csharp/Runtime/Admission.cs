using System;

namespace Throng
{
    /// <summary>What a backend may say when it admits a player.</summary>
    public sealed class AdmitOptions
    {
        /// <summary>For the simulation's join hook.</summary>
        public byte[] Data { get; set; }

        /// <summary>Makes the program's own retry return the same session. Without one, each call makes one up.</summary>
        public string IdempotencyKey { get; set; }

        /// <summary>How long the token lasts, rounded up to seconds. Zero means a day.</summary>
        public TimeSpan TokenLife { get; set; }

        /// <summary>The cursor that was stored when Data was read. The call fails with "aborted" if a later record names the player.</summary>
        public OutboxCursor? OutboxCursor { get; set; }
    }

    /// <summary>A player's session.</summary>
    public sealed class Admission
    {
        internal Admission(JsonTree json) =>
            (Session, Entity, Tick, Token) = (json["session"].AsUInt64(), json["entity"].AsUInt64(), json["tick"].AsUInt64(), json["token"].AsString());

        /// <summary>The session's number, for renewing and kicking.</summary>
        public ulong Session { get; }

        /// <summary>The ID of the player's entity.</summary>
        public ulong Entity { get; }

        /// <summary>The tick in which it was admitted.</summary>
        public ulong Tick { get; }

        /// <summary>For the player to connect with.</summary>
        public string Token { get; }
    }
}
